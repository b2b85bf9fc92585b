// Runs quantized_gemm's CPU kernel, for which test_quantized_foreign.py defines the macros. It
// prints how many elements of C differ from the reference's. Both are exact on these inputs.
#include <cstdio>
#include <vector>

#include "target.cuh"

using T = wt::ELEMENT;
using T_c = T;
using T_scales = wt::f16;

template <class Real>
Real option_epilogue(Real acc, Real /*bias*/, Real /*residual*/) {
  return acc;
}

#include "quantized_gemm/cpu_panels.cu"
#include "quantized_gemm/reference.cu"

int main() {
  const int m = 23, n = 75, k = 150, groups = ceil_div(k, OPTION_GROUP_SIZE);
  unsigned seed = 1;
  const auto draw = [&] { return int((seed = seed * 1664525 + 1013904223) >> 24); };
  std::vector<T> a(m * k), c(m * n, T(NAN)), wanted(m * n);
  std::vector<u8> codes(n * k * kBits / 8), zeros(n * groups);
  std::vector<T_scales> scales(n * groups);
  for (T& element : a) element = float(draw() - 128);
  for (u8& byte : codes) byte = draw();
  for (u8& zero : zeros) zero = draw();
  for (T_scales& scale : scales) scale = float(1 + draw() % 2);

  const unsigned panels = ceil_div(n, kColumns);
  alignas(256) static u8 packed[1 << 20];
  launch({panels, 1, 1}, 1,
         [&] { quantized_cpu_pack(packed, codes.data(), scales.data(), zeros.data(), n, k); });
  launch({2, 2, 1}, 1, [&] {
    quantized_cpu_panels(c.data(), a.data(), codes.data(), scales.data(), zeros.data(), nullptr,
                         nullptr, nullptr, m, n, k, packed);
  });
  launch({m * n, 1, 1}, 1, [&] {
    quantized_reference(wanted.data(), a.data(), codes.data(), scales.data(), zeros.data(), nullptr,
                        nullptr, nullptr, m, n, k);
  });

  int wrong = 0;
  for (int i = 0; i < m * n; ++i) wrong += float(c[i]) != float(wanted[i]);
  std::printf("%d wrong\n", wrong);
}
