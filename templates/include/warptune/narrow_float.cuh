// Floating-point types narrower than f32. They are for storage: each converts to and from
// float, rounding to nearest even, and arithmetic happens there. The fp8 types saturate.
#pragma once

namespace wt {
namespace detail {

// Conversions in integer arithmetic, for targets that have no instruction for the format.
// A format without infinities (e4m3) spends only its all-ones code on NaN.
template <int kExponent, int kMantissa, bool kHasInfinity>
struct Format {
  static constexpr int kBias = (1 << (kExponent - 1)) - 1;
  static constexpr int kDropped = 23 - kMantissa;
  static constexpr u32 kSign = 1u << (kExponent + kMantissa);
  static constexpr u32 kNan = kSign - 1;
  static constexpr u32 kPastFinite = kHasInfinity ? kSign - (1u << kMantissa) : kNan;
  static constexpr u32 kRebias = u32(127 - kBias) << 23;
  // Adding this float leaves a subnormal's digits, rounded, in the lowest bits of the sum.
  static constexpr u32 kSubnormalShift = kRebias + (u32(kDropped + 1) << 23);

  static WT_INLINE float widen(u32 code) {
    const u32 magnitude = code & kNan;
    u32 bits = (magnitude << kDropped) + kRebias;
    if (magnitude >= kPastFinite) bits |= 0x7f800000u;
    if (magnitude < (1u << kMantissa)) {
      const float shifted = bit_cast<float>(kSubnormalShift + magnitude);
      bits = bit_cast<u32>(shifted - bit_cast<float>(u32(kSubnormalShift)));
    }
    return bit_cast<float>(bits | (code & kSign ? 0x80000000u : 0u));
  }

  static WT_INLINE u32 narrow(float value, bool saturate) {
    const u32 bits = bit_cast<u32>(value) & 0x7fffffffu;
    if (bits > 0x7f800000u) return kNan;
    u32 code;
    if (bits < kRebias + (1u << 23)) {
      const float shifted = bit_cast<float>(bits) + bit_cast<float>(u32(kSubnormalShift));
      code = bit_cast<u32>(shifted) - kSubnormalShift;
    } else {
      code = (bits - kRebias + (1u << (kDropped - 1)) - 1 + (bits >> kDropped & 1)) >> kDropped;
    }
    if (code >= kPastFinite) code = kPastFinite - saturate;
    return code | (bit_cast<u32>(value) >> 31 ? kSign : 0u);
  }
};

template <class Layout>
struct Float8 {
  u8 bits;

  Float8() = default;
  WT_INLINE Float8(float value) : bits(u8(Layout::narrow(value, true))) {}
  WT_INLINE operator float() const { return Layout::widen(bits); }
};

}  // namespace detail

struct f16 {
  u16 bits;

  f16() = default;

  WT_INLINE f16(float value) {
#if WT_CUDA
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#elif WT_HIP
    bits = bit_cast<u16>(static_cast<_Float16>(value));
#elif defined(__F16C__)
    typedef float Floats __attribute__((vector_size(16)));
    bits = u16(__builtin_ia32_vcvtps2ph(Floats{value}, 0)[0]);
#elif defined(__aarch64__)
    const __fp16 half = value;
    __builtin_memcpy(&bits, &half, sizeof bits);
#else
    bits = u16(detail::Format<5, 10, true>::narrow(value, false));
#endif
  }

  WT_INLINE operator float() const {
#if WT_CUDA
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#elif WT_HIP
    return bit_cast<_Float16>(bits);
#elif defined(__F16C__)
    typedef short Halves __attribute__((vector_size(16)));
    return __builtin_ia32_vcvtph2ps(Halves{short(bits)})[0];
#elif defined(__aarch64__)
    __fp16 half;
    __builtin_memcpy(&half, &bits, sizeof bits);
    return half;
#else
    return detail::Format<5, 10, true>::widen(bits);
#endif
  }
};

struct bf16 {
  u16 bits;

  bf16() = default;

  WT_INLINE bf16(float value) {
#if WT_CUDA && __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
    const u32 wide = bit_cast<u32>(value);
    bits = value != value ? u16(0x7fff) : u16((wide + 0x7fffu + (wide >> 16 & 1)) >> 16);
#endif
  }

  WT_INLINE operator float() const { return bit_cast<float>(u32(bits) << 16); }
};

using f8e4m3 = detail::Float8<detail::Format<4, 3, false>>;
using f8e5m2 = detail::Float8<detail::Format<5, 2, true>>;

}  // namespace wt
