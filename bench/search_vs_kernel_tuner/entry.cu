#include "multiply.h"

extern "C" __global__ void entry(float* c, const float* a, const float* b, int m, int n, int k) {
  multiply(c, a, b, m, n, k);
}
