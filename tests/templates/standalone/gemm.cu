// Runs one gemm kernel, for which test_gemm_foreign.py defines the macros. It prints how many
// elements of C differ from the exact product of small integers. With OFFSETS, it is
// grouped_gemm's.
#include <cstdio>
#include <vector>

#include "target.cuh"

using T = wt::ELEMENT;
using T_c = T;
#include SOURCE

int main() {
  const int m = SHAPE_M, n = SHAPE_N, k = SHAPE_K;
#ifdef OFFSETS
  const std::vector<int> offsets = {OFFSETS};
#define INPUTS a.data(), b.data(), offsets.data()
#else
  const std::vector<int> offsets = {m};
#define INPUTS a.data(), b.data()
#endif
  const int matrices = offsets.size();

  unsigned seed = 1;
  const auto draw = [&] { return float((seed = seed * 1664525 + 1013904223) >> 30) - 1; };
  std::vector<T> a(m * k), b(matrices * n * k), c(m * n, T(__builtin_nanf("")));
  for (T& element : a) element = draw();
  for (T& element : b) element = draw();

  launch({GRID_X, 1, 1}, THREADS, [&] {
    ENTRY(c.data(), INPUTS, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, m, n, k,
          matrices EXTRA_ARGUMENTS);
  });

  int wrong = 0;
  for (int i = 0, matrix = 0; i < m * n; ++i) {
    const int row = i / n, column = i % n;
    while (matrix < matrices && offsets[matrix] <= row) ++matrix;
    float sum = 0;
    for (int d = 0; d < k && matrix < matrices; ++d) {
      sum +=
          a[row * k + d] * b[matrix * n * k + (OPTION_LAYOUT_NT ? column * k + d : d * n + column)];
    }
    wrong += float(c[i]) != float(T(sum));
  }
  std::printf("%d of %d wrong\n", wrong, m * n);
}
