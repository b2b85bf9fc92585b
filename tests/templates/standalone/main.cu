// Runs one gemm kernel for a target that warptune cannot run here: another CPU, under qemu, or an
// AMD GPU, on the model in wave64.cuh. test_gemm_foreign.py defines the macros. It prints how many
// elements of C differ from the exact product of small integers.
#include <cstdio>
#include <vector>

#if WT_HIP
#include "wave64.cuh"
#define __shared__
#include <warptune/prelude.cuh>
#undef __shared__
#define __shared__ static
#else
#include <warptune/prelude.cuh>
#endif

using T = wt::ELEMENT;
using T_c = T;
#include SOURCE

int main() {
  const int m = SHAPE_M, n = SHAPE_N, k = SHAPE_K;
  unsigned seed = 1;
  const auto draw = [&] { return float((seed = seed * 1664525 + 1013904223) >> 30) - 1; };
  std::vector<T> a(m * k), b(n * k), c(m * n, T(__builtin_nanf("")));
  for (T& element : a) element = draw();
  for (T& element : b) element = draw();

  const auto kernel = [&] {
    ENTRY(c.data(), a.data(), b.data(), nullptr, nullptr, nullptr, nullptr, m, n,
          k EXTRA_ARGUMENTS);
  };
#if WT_HIP
  wave64::launch({GRID_X, 1, 1}, THREADS, kernel);
#else
  alignas(64) static char scratch[4 << 20];
  wt::cpu::scratch = scratch;
  gridDim = {GRID_X, 1, 1};
  for (blockIdx.x = 0; blockIdx.x < GRID_X; ++blockIdx.x) kernel();
#endif

  int wrong = 0;
  for (int i = 0; i < m * n; ++i) {
    const int row = i / n, column = i % n;
    float sum = 0;
    for (int d = 0; d < k; ++d)
      sum += a[row * k + d] * b[OPTION_LAYOUT_NT ? column * k + d : d * n + column];
    wrong += float(c[i]) != float(T(sum));
  }
  std::printf("%d of %d wrong\n", wrong, m * n);
}
