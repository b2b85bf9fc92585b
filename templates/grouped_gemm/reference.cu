// The definition of grouped_gemm. A thread's patch of C may have rows of several experts.
#include "../gemm/reference.cuh"

#include "parameters.cuh"

extern "C" __global__ void grouped_gemm_reference(GEMM_PARAMETERS) {
  const i64 patch = i64(blockIdx.x) * blockDim.x + threadIdx.x, across = ceil_div(n, kPatch);
  const i64 left = patch % across * kPatch, right = min(left + kPatch, i64(n));
  i64 row = patch / across * kPatch;
  const i64 bottom = min(row + kPatch, i64(m));

  // A row belongs to the first expert whose offset is past it.
  for (i64 expert = 0; expert < experts; ++expert) {
    const i64 end = min(i64(offsets[expert]), bottom);
    if (end <= row) continue;
    Gemm all = {GEMM_ARGUMENTS};
    if (OPTION_BIAS) all.bias += expert * n;
    define_patch(all, row, end, left, expert);
    row = end;
  }
  for (; row < bottom; ++row) {
    for (i64 column = left; column < right; ++column) c[row * n + column] = 0.0f;
  }
}
