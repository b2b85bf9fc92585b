// A thread computes one query's output.
#define PAGED_ATTENTION 1
#include "../attention/reference.cuh"

extern "C" __global__ void attention_reference(ATTENTION_PARAMETERS) {
  const i64 index = i64(blockIdx.x) * blockDim.x + threadIdx.x, tokens = i64(batches) * queries;
  const i64 token = index % tokens, head = index / tokens;
  const i64 kv_head = head * SHAPE_KV_HEADS / SHAPE_HEADS, page_size = i64(1) << page_bits;
  if (head >= SHAPE_HEADS) return;

  const i64 sequence = kPacked ? sequence_of(token, query_offsets, sequences) : token / queries;
  i64 length = 0, position = 0;
  if (sequence >= 0) {
    const i64 end =
        kPacked ? clamp(query_offsets[sequence + 1], 0, tokens) : (sequence + 1) * queries;
    length = clamp(lengths[sequence], 0, table_width * page_size);
    position = length - (end - token);
  }

  const auto key_at = [&](i64 key) -> Key {
    const i64 entry = page_table[sequence * table_row + (key >> page_bits)];
    const i64 page = 0 <= entry && entry < pages ? entry : pages - 1, row = key % page_size;
    return {k + page * k_batch + row * k_row + kv_head * k_head,
            v + page * v_batch + row * v_row + kv_head * v_head, 0};
  };
  const T* const query = q + head * q_head + token * q_row;
  const float slope = OPTION_ALIBI ? slopes[head] : 0;
  const float log_sum_exp = attend(o + head * o_head + token * o_row,
                                   {query, position, length, window, scale, cap, slope}, key_at);
  if (OPTION_LSE) lse[index] = log_sum_exp;
}
