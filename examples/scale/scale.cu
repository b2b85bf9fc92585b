// T is the element type; BLOCK and ITEMS are the parameters being tuned.
extern "C" __global__ void scale(T* y, const T* x, float factor, long long n) {
  long long i = static_cast<long long>(blockIdx.x) * BLOCK * ITEMS + threadIdx.x;
#pragma unroll
  for (int item = 0; item < ITEMS && i < n; ++item, i += BLOCK) y[i] = T(factor * float(x[i]));
}
