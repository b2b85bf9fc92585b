#if FAULT_syntax
#error this variant does not compile
#endif

extern "C" __global__ void faulty(float* y, float* x, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  volatile float* const watched = x;
  if (FAULT_idle) return;
  if (FAULT_crash) *reinterpret_cast<volatile int*>(8ull * n) = 1;
  while (FAULT_hang && *watched < 2) {
  }
  if (FAULT_underrun && i == 0) y[-1] = 0;
  if (i >= n + FAULT_overrun - FAULT_partial) return;

  float value = x[i];
  for (int delay = 0; delay < 50 * FAULT_honest; ++delay) value = watched[i];
  y[i] = 2 * value + (FAULT_wrong && i == n / 2 ? 0.01f : 0);
  if (FAULT_clobber) x[i] = 0;
}
