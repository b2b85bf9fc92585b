// The definition of gemm. A thread sums an 8x8 patch of C in order of k, which reuses each loaded
// element eight times and so keeps large problems quick to verify, even on a CPU.
#include "gemm.cuh"

constexpr int kPatch = 8;

extern "C" __global__ void gemm_reference(GEMM_PARAMETERS) {
  // Everything is indexed afresh here, so that a mistake in Gemm cannot hide.
  const i64 batch = blockIdx.z;
  const i64 patch = i64(blockIdx.x) * blockDim.x + threadIdx.x;
  const i64 first_row = patch / ceil_div(n, kPatch) * kPatch;
  const i64 first_column = patch % ceil_div(n, kPatch) * kPatch;
  if (first_row >= m) return;

  float sums[kPatch][kPatch] = {};
  for (i64 depth = 0; depth < k; ++depth) {
    float from_a[kPatch], from_b[kPatch];
    for (int i = 0; i < kPatch; ++i) {
      // Past an edge, repeat the last row or column. Those sums are never stored.
      const i64 row = min(first_row + i, i64(m - 1)), column = min(first_column + i, i64(n - 1));
      from_a[i] = a[(batch * m + row) * k + depth];
      from_b[i] = OPTION_LAYOUT_NT ? b[(batch * n + column) * k + depth]
                                   : b[(batch * k + depth) * n + column];
    }
    for (int i = 0; i < kPatch; ++i) {
      for (int j = 0; j < kPatch; ++j) sums[i][j] += from_a[i] * from_b[j];
    }
  }

#pragma unroll 1
  for (int i = 0; i < kPatch * kPatch; ++i) {
    const i64 row = first_row + i / kPatch, column = first_column + i % kPatch;
    if (row >= m || column >= n) continue;
    const i64 at = (batch * m + row) * n + column;
    double acc = sums[i / kPatch][i % kPatch];
    if (DTYPE_F8E4M3) acc = acc * scale_a[batch * m + row] * scale_b[batch * n + column];
    c[at] = float(option_epilogue<double>(acc, OPTION_BIAS ? float(bias[column]) : 0,
                                          OPTION_RESIDUAL ? float(residual[at]) : 0));
  }
}
