// Runs one gemm kernel, for which test_gemm_foreign.py defines the macros. It prints how many
// elements of C differ from the exact product of small integers.
#include <cstdio>
#include <vector>

#include "target.cuh"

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

  launch({GRID_X, 1, 1}, THREADS, [&] {
    ENTRY(c.data(), a.data(), b.data(), nullptr, nullptr, nullptr, nullptr, m, n, k,
          1 EXTRA_ARGUMENTS);
  });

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
