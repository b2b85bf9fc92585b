extern "C" __global__ void reference(float* y, const float* x, const float* w, float factor,
                                     int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] + factor * w[n - 1 - i];
}

extern "C" __global__ void turn(float* turned, const float* w, float factor, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) turned[i] = factor * w[n - 1 - i];
}

extern "C" __global__ void add(float* y, const float* x, float* turned, float* sums, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  sums[i] = x[i] + turned[i];
  y[i] = sums[i];
}
