// Compares a buffer with what it should hold, so that verifying need not bring it to the host.
#pragma once

#include <warptune/prelude.cuh>

namespace wt {

// Sets `differs` unless each element has the wanted bits, or lies in [first, last) and is within
// tolerance of a finite number.
template <class Bits, class Real>
WT_INLINE void compare(const Bits* got, const Bits* want, i64 count, i64 first, i64 last,
                       double absolute, double relative, u32* differs) {
  const i64 stride = i64(gridDim.x) * blockDim.x;
  bool agrees = true;
#pragma unroll 4
  for (i64 i = i64(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += stride) {
    if (got[i] == want[i]) continue;
    const double value = float(bit_cast<Real>(got[i])), wanted = float(bit_cast<Real>(want[i]));
    agrees &= first <= i && i < last && wanted - wanted == 0 &&
              fabs(value - wanted) <= absolute + relative * fabs(wanted);
  }
  if (!agrees) *differs = 1;
}

}  // namespace wt

#define WT_COMPARE(Bits, Real)                                                                   \
  extern "C" __global__ void wt_compare_##Real(                                                  \
      const wt::Bits* got, const wt::Bits* want, wt::i64 count, wt::i64 first, wt::i64 last,     \
      double absolute, double relative, wt::u32* differs) {                                      \
    wt::compare<wt::Bits, wt::Real>(got, want, count, first, last, absolute, relative, differs); \
  }

WT_COMPARE(u32, f32)
WT_COMPARE(u16, f16)
WT_COMPARE(u16, bf16)
WT_COMPARE(u8, u8)
