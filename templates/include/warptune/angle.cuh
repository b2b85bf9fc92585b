// The first half of a sine or a cosine: taking whole quarter turns off a float, however large.
#pragma once

namespace wt::math {

// quarters * pi / 2 + rest. Only the last two bits of `quarters` count, and |rest| < 0.84.
struct Angle {
  u32 quarters;
  float rest;
};

// Up to this size, a float's own product with 2 / pi counts its quarter turns well enough.
constexpr float kLargeAngle = 0x1p20f;

// Adding this rounds a float to an integer, which it leaves in the low bits.
constexpr float kRoundToInteger = 0x1.8p23f;

// Payne and Hanek's method. A float is an integer times a power of two, so the early bits of 2 / pi
// add only whole turns to their product, and the late ones too little to matter.
WT_INLINE Angle reduce_large_angle(float x) {
  // The fraction of 2 / pi, behind 32 zeros. A GPU would keep an array of these in memory.
  constexpr u64 kBits0 = 0x00000000a2f9836e, kBits1 = 0x4e441529fc2757d1,
                kBits2 = 0xf534ddc0db629599, kBits3 = 0x3c439041fe5163ab;
  const u32 bits = bit_cast<u32>(x), start = (bits >> 23 & 0xff) - 120;
  const auto window = [=](u64 a, u64 b) { return a << start % 64 | b >> 1 >> (63 - start % 64); };
  const u64 first = start < 64 ? kBits0 : start < 128 ? kBits1 : kBits2;
  const u64 second = start < 64 ? kBits1 : start < 128 ? kBits2 : kBits3;
  const u64 third = start < 64 ? kBits2 : kBits3;

  // In units of 2^-62 quarter turns. No float comes within 2^-31 of a whole number of those turns.
  const u64 integer = (bits & 0x7fffff) | 0x800000;
  u64 turn = integer * window(first, second) + (integer * (window(second, third) >> 32) >> 32);
  if (x < 0) turn = -turn;
  const float nan_if_infinite = x - x;
  return {u32((turn + (u64(1) << 61)) >> 62),
          float(i64(turn << 2)) * 0x1.921fb6p-64f + nan_if_infinite};
}

WT_INLINE float fma(float x, float y, float z) { return ::fmaf(x, y, z); }

// For an angle that is not large: its nearest number of quarter turns, plus kRoundToInteger.
template <class Real>
WT_INLINE Real count_quarters(Real x) {
  return x * 0.636619772f + kRoundToInteger;
}

// pi / 2 comes in three parts, since x can cancel against the first two.
template <class Real>
WT_INLINE Real without_quarters(Real x, Real count) {
  const Real n = count - kRoundToInteger;
  return fma(n, -0x1.846988p-48f, fma(n, -0x1.4442dp-24f, fma(n, -0x1.921fb4p0f, x)));
}

WT_INLINE Angle reduce_angle(float x) {
  if (__builtin_expect(::fabsf(x) > kLargeAngle, 0)) return reduce_large_angle(x);
  const float count = count_quarters(x);
  return {bit_cast<u32>(count), without_quarters(x, count)};
}

}  // namespace wt::math
