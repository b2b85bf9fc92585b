// The definition of quantized_gemm. As in gemm's, a thread sums an 8x8 patch of C in order of k.
#include "quantized.cuh"

constexpr int kPatch = 8;

extern "C" __global__ void quantized_reference(QUANTIZED_PARAMETERS) {
  // Everything is indexed afresh here, so that a mistake in Weights cannot hide.
  const i64 patch = i64(blockIdx.x) * blockDim.x + threadIdx.x;
  const i64 first_row = patch / ceil_div(n, kPatch) * kPatch;
  const i64 first_column = patch % ceil_div(n, kPatch) * kPatch;
  if (first_row >= m) return;
  const int group_size = OPTION_GROUP_SIZE > 0 ? OPTION_GROUP_SIZE : k;
  const int levels = 1 << OPTION_BITS;

  float sums[kPatch][kPatch] = {};
  for (int depth = 0; depth < k; ++depth) {
    const int source = OPTION_ORDER ? max(0, min(order[depth], k - 1)) : depth;
    float from_a[kPatch], from_w[kPatch];
    for (int i = 0; i < kPatch; ++i) {
      // Past an edge, repeat the last row or column. Those sums are never stored.
      const i64 row = min(first_row + i, i64(m - 1)), column = min(first_column + i, i64(n - 1));
      const wt::u64 bit = (column * k + depth) * OPTION_BITS;
      const i64 group = column * ceil_div(k, group_size) + depth / group_size;
      const int code = (codes[bit / 8] >> bit % 8) % levels;
      const int zero = OPTION_ZEROS ? zeros[group] % levels : levels / 2;
      from_a[i] = a[row * k + source];
      from_w[i] = float(code - zero) * float(scales[group]);
    }
    for (int i = 0; i < kPatch; ++i) {
      for (int j = 0; j < kPatch; ++j) sums[i][j] += from_a[i] * from_w[j];
    }
  }

#pragma unroll 1
  for (int i = 0; i < kPatch * kPatch; ++i) {
    const i64 row = first_row + i / kPatch, column = first_column + i % kPatch;
    if (row >= m || column >= n) continue;
    const i64 at = row * n + column;
    c[at] = float(option_epilogue<double>(sums[i / kPatch][i % kPatch],
                                          OPTION_BIAS ? float(bias[column]) : 0,
                                          OPTION_RESIDUAL ? float(residual[at]) : 0));
  }
}
