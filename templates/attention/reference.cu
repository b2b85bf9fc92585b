// A thread computes one query's output.
#include "reference.cuh"

extern "C" __global__ void attention_reference(ATTENTION_PARAMETERS) {
  const i64 index = i64(blockIdx.x) * blockDim.x + threadIdx.x;
  const i64 row = index % queries, head = index / queries % SHAPE_HEADS;
  const i64 batch = index / queries / SHAPE_HEADS, kv_head = head * SHAPE_KV_HEADS / SHAPE_HEADS;
  if (batch >= batches) return;
  const i64 length = OPTION_LENGTHS ? clamp(lengths[batch], 0, keys) : keys;
  const i64 position = OPTION_ALIGN_TOP_LEFT ? row : row + length - queries;

  const auto bias_at = [&](i64 key) -> float {
    const float element =
        mask[batch * mask_batch + head * mask_head + row * mask_row + key * mask_key];
    return kAdditive ? element : element != 0 ? 0 : -INFINITY;
  };
  const auto key_at = [&](i64 key) -> Key {
    return {k + batch * k_batch + kv_head * k_head + key * k_row,
            v + batch * v_batch + kv_head * v_head + key * v_row, kMasked ? bias_at(key) : 0};
  };
  const T* const query = q + batch * q_batch + head * q_head + row * q_row;
  const float slope = OPTION_ALIBI ? slopes[head] : 0;
  const float log_sum_exp = attend(o + batch * o_batch + head * o_head + row * o_row,
                                   {query, position, length, window, scale, cap, slope}, key_at);
  if (OPTION_LSE) lse[index] = log_sum_exp;
}
