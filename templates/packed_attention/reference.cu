// A thread computes one query's output.
#define PACKED_ATTENTION 1
#include "../attention/reference.cuh"

extern "C" __global__ void attention_reference(ATTENTION_PARAMETERS) {
  const i64 index = i64(blockIdx.x) * blockDim.x + threadIdx.x;
  const i64 token = index % queries, head = index / queries;
  const i64 kv_head = head * SHAPE_KV_HEADS / SHAPE_HEADS;
  if (head >= SHAPE_HEADS) return;

  i64 first_key = 0, length = 0, position = 0;
  if (const int sequence = sequence_of(token, query_offsets, sequences); sequence >= 0) {
    first_key = clamp(key_offsets[sequence], 0, keys);
    length = clamp(key_offsets[sequence + 1], first_key, keys) - first_key;
    position = length - (clamp(query_offsets[sequence + 1], 0, queries) - token);
  }

  const auto key_at = [&](i64 key) -> Key {
    return {k + kv_head * k_head + (first_key + key) * k_row,
            v + kv_head * v_head + (first_key + key) * v_row, 0};
  };
  const T* const query = q + head * q_head + token * q_row;
  const float slope = OPTION_ALIBI ? slopes[head] : 0;
  const float log_sum_exp = attend(o + head * o_head + token * o_row,
                                   {query, position, length, window, scale, cap, slope}, key_at);
  if (OPTION_LSE) lse[index] = log_sum_exp;
}
