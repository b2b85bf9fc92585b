extern "C" __global__ void scale_reference(T* y, const T* x, float factor, long long n) {
  const long long i = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) y[i] = T(factor * float(x[i]));
}
