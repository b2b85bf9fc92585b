// The definition of gemm.
#include "reference.cuh"

extern "C" __global__ void gemm_reference(GEMM_PARAMETERS) {
  const i64 down = ceil_div(m, kPatch), across = ceil_div(n, kPatch);
  const i64 patch = i64(blockIdx.x) * blockDim.x + threadIdx.x, batch = patch / across / down;
  if (batch >= batches) return;
  define_patch({GEMM_ARGUMENTS}, batch * m + patch / across % down * kPatch, (batch + 1) * m,
               patch % across * kPatch, batch);
}
