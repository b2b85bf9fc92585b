// What kernels use of `std`, for compilers that have no C++ library.
#pragma once

#include <warptune/standard/traits.cuh>
#include <warptune/standard/types.cuh>

// clang-format off
namespace wt::standard {

using ::size_t, ::ptrdiff_t, ::intptr_t, ::uintptr_t, ::intmax_t, ::uintmax_t;
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t;
using nullptr_t = decltype(nullptr);

using ::printf, ::memcpy, ::memset, ::abs, ::labs, ::llabs;
using ::isfinite, ::isinf, ::isnan, ::signbit;
#define WT_USE(name) using ::name, ::name##f;
WT_USE(acos) WT_USE(acosh) WT_USE(asin) WT_USE(asinh) WT_USE(atan) WT_USE(atan2) WT_USE(atanh)
WT_USE(cbrt) WT_USE(ceil) WT_USE(copysign) WT_USE(cos) WT_USE(cosh) WT_USE(erf) WT_USE(erfc)
WT_USE(exp) WT_USE(exp2) WT_USE(expm1) WT_USE(fabs) WT_USE(fdim) WT_USE(floor) WT_USE(fma)
WT_USE(fmax) WT_USE(fmin) WT_USE(fmod) WT_USE(frexp) WT_USE(hypot) WT_USE(ldexp) WT_USE(lgamma)
WT_USE(llrint) WT_USE(llround) WT_USE(log) WT_USE(log10) WT_USE(log1p) WT_USE(log2) WT_USE(lrint)
WT_USE(lround) WT_USE(modf) WT_USE(nearbyint) WT_USE(nextafter) WT_USE(pow) WT_USE(remainder)
WT_USE(rint) WT_USE(round) WT_USE(scalbn) WT_USE(sin) WT_USE(sinh) WT_USE(sqrt) WT_USE(tan)
WT_USE(tanh) WT_USE(tgamma) WT_USE(trunc)
#undef WT_USE

#define WT_FUNCTION template <class _Type> __device__ constexpr
WT_FUNCTION const _Type& min(const _Type& __a, const _Type& __b) { return __b < __a ? __b : __a; }
WT_FUNCTION const _Type& max(const _Type& __a, const _Type& __b) { return __a < __b ? __b : __a; }
WT_FUNCTION const _Type& clamp(const _Type& __value, const _Type& __low, const _Type& __high) {
  return __value < __low ? __low : __high < __value ? __high : __value;
}
#if !WT_CUDA  // NVRTC has these two.
WT_FUNCTION remove_reference_t<_Type>&& move(_Type&& __value) {
  return static_cast<remove_reference_t<_Type>&&>(__value);
}
WT_FUNCTION _Type&& forward(remove_reference_t<_Type>& __value) {
  return static_cast<_Type&&>(__value);
}
#endif
WT_FUNCTION void swap(_Type& __a, _Type& __b) {
  _Type __held = static_cast<_Type&&>(__a);
  __a = static_cast<_Type&&>(__b);
  __b = static_cast<_Type&&>(__held);
}
#undef WT_FUNCTION

template <class _First, class _Second>
struct pair {
  _First first;
  _Second second;
};
template <class _First, class _Second>
__device__ constexpr pair<_First, _Second> make_pair(_First __first, _Second __second) {
  return {__first, __second};
}

#define WT_LIMIT(name, ...) static __device__ constexpr _Type name() { return __VA_ARGS__; }
template <class _Type>
struct numeric_limits {
  static_assert(is_arithmetic_v<_Type>, "numeric_limits knows only the built-in types here");
  static constexpr bool is_specialized = true, is_signed = is_signed_v<_Type>;
  static constexpr bool is_integer = is_integral_v<_Type>;
  static constexpr bool has_infinity = !is_integer, has_quiet_NaN = !is_integer;
  static constexpr int digits = __is_among<_Type, bool> ? 1
                                : is_integer            ? 8 * int(sizeof(_Type)) - is_signed
                                : sizeof(_Type) == 4    ? 24 : 53;

  static __device__ constexpr _Type max() {
    if constexpr (is_integer) return _Type(~0ULL >> (64 - digits));
    else if constexpr (digits == 24) return 0x1.fffffep127f;
    else return 0x1.fffffffffffffp1023;
  }
  WT_LIMIT(lowest, is_signed ? _Type(-max() - is_integer) : _Type(0))
  WT_LIMIT(min, is_integer ? lowest() : _Type(digits == 24 ? 0x1p-126 : 0x1p-1022))
  WT_LIMIT(epsilon, _Type(is_integer ? 0 : digits == 24 ? 0x1p-23 : 0x1p-52))
  WT_LIMIT(infinity, __special(0x7f800000u, 0x7ff0000000000000ull))
  WT_LIMIT(quiet_NaN, __special(0x7fc00000u, 0x7ff8000000000000ull))

 private:
  static __device__ constexpr _Type __special(unsigned __narrow, unsigned long long __wide) {
    if constexpr (is_integer) return 0;
    else if constexpr (digits == 24) return __builtin_bit_cast(float, __narrow);
    else return __builtin_bit_cast(double, __wide);
  }
};
#undef WT_LIMIT

}  // namespace wt::standard
// clang-format on

// A name that the compiler itself puts in `std` comes before these.
namespace std {
using namespace wt::standard;
}
