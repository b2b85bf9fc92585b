// CUDA's math functions on the CPU. They are declared by hand, because <cmath> takes longer to
// parse than most kernels take to compile. Those that C lacks are templates, so that the real
// headers' overloads and a kernel's own functions take precedence.
#pragma once

namespace wt::cpu {

// An overload for floats alone, which competes for no other arguments.
template <class>
struct OnlyFloat;
template <>
struct OnlyFloat<float> {
  using type = float;
};

}  // namespace wt::cpu

// clang-format off
#define WT_FOR_FLOAT template <class F, class = typename wt::cpu::OnlyFloat<F>::type>
#define WT_MATH(Narrow, Wide, name, narrow, wide)                        \
  extern "C" { Narrow name##f narrow noexcept; Wide name wide noexcept; }
#define WT_MATH1(name)                          \
  WT_MATH(float, double, name, (float), (double)) \
  WT_FOR_FLOAT F name(F x) { return name##f(x); }
#define WT_MATH2(name)                                         \
  WT_MATH(float, double, name, (float, float), (double, double)) \
  WT_FOR_FLOAT F name(F x, F y) { return name##f(x, y); }
WT_MATH1(acos) WT_MATH1(acosh) WT_MATH1(asin) WT_MATH1(asinh) WT_MATH1(atan) WT_MATH1(atanh)
WT_MATH1(cbrt) WT_MATH1(ceil) WT_MATH1(cos) WT_MATH1(cosh) WT_MATH1(erf) WT_MATH1(erfc)
WT_MATH1(exp) WT_MATH1(exp10) WT_MATH1(exp2) WT_MATH1(expm1) WT_MATH1(fabs) WT_MATH1(floor)
WT_MATH1(lgamma) WT_MATH1(log) WT_MATH1(log10) WT_MATH1(log1p) WT_MATH1(log2) WT_MATH1(logb)
WT_MATH1(nearbyint) WT_MATH1(rint) WT_MATH1(round) WT_MATH1(sin) WT_MATH1(sinh) WT_MATH1(sqrt)
WT_MATH1(tan) WT_MATH1(tanh) WT_MATH1(tgamma) WT_MATH1(trunc)
WT_MATH2(atan2) WT_MATH2(copysign) WT_MATH2(fdim) WT_MATH2(fmax) WT_MATH2(fmin) WT_MATH2(fmod)
WT_MATH2(hypot) WT_MATH2(nextafter) WT_MATH2(pow) WT_MATH2(remainder)
WT_MATH(float, double, fma, (float, float, float), (double, double, double))
WT_MATH(float, double, frexp, (float, int*), (double, int*))
WT_MATH(float, double, ldexp, (float, int), (double, int))
WT_MATH(float, double, modf, (float, float*), (double, double*))
WT_MATH(float, double, scalbn, (float, int), (double, int))
WT_MATH(int, int, ilogb, (float), (double))
WT_MATH(long, long, lrint, (float), (double))
WT_MATH(long, long, lround, (float), (double))
WT_MATH(long long, long long, llrint, (float), (double))
WT_MATH(long long, long long, llround, (float), (double))
WT_MATH(void, void, sincos, (float, float*, float*), (double, double*, double*))
WT_FOR_FLOAT F fma(F x, F y, F z) { return fmaf(x, y, z); }
WT_FOR_FLOAT void sincos(F x, F* sine, F* cosine) { sincosf(x, sine, cosine); }

// Those that only CUDA has. Each computes in double, and rounds once.
#define WT_DERIVED(name, ...)                                                \
  template <class = void> double name(double x) { return __VA_ARGS__; }      \
  template <class = void> float name##f(float x) { return name(double(x)); } \
  WT_FOR_FLOAT F name(F x) { return name##f(x); }
WT_DERIVED(rcbrt, 1 / cbrt(x))
WT_DERIVED(normcdf, erfc(-x * M_SQRT1_2) / 2)
WT_DERIVED(sinpi, x == rint(x) ? copysign(0.0, x) + 0 * x : sin(M_PI * remainder(x, 2.0)))
WT_DERIVED(cospi, sinpi(0.5 - fabs(remainder(x, 2.0))))
template <class = void> double rsqrt(double x) { return 1 / sqrt(x); }
template <class = void> float rsqrtf(float x) { return 1 / sqrtf(x); }
WT_FOR_FLOAT F rsqrt(F x) { return rsqrtf(x); }
template <class Real> void sincospi(double x, Real* sine, Real* cosine) {
  *sine = sinpi(x), *cosine = cospi(x);
}
template <class = void> void sincospif(float x, float* sine, float* cosine) {
  sincospi(x, sine, cosine);
}
template <class = void> float fdividef(float x, float y) { return x / y; }
#undef WT_DERIVED
#undef WT_MATH2
#undef WT_MATH1
#undef WT_MATH
#undef WT_FOR_FLOAT

template <class = void> bool isnan(double x) { return __builtin_isnan(x); }
template <class = void> bool isinf(double x) { return __builtin_isinf(x); }
template <class = void> bool isfinite(double x) { return __builtin_isfinite(x); }
template <class = void> bool signbit(double x) { return __builtin_signbit(x); }
template <class = void> long abs(long x) { return __builtin_labs(x); }
template <class = void> long long abs(long long x) { return __builtin_llabs(x); }
template <class = void> float abs(float x) { return fabsf(x); }
template <class = void> double abs(double x) { return fabs(x); }

// As on a GPU, they pass over a NaN.
template <class A, class B> constexpr auto min(A a, B b) { return b < a || a != a ? b : a; }
template <class A, class B> constexpr auto max(A a, B b) { return a < b || a != a ? b : a; }
template <class = void> unsigned umin(unsigned a, unsigned b) { return min(a, b); }
template <class = void> unsigned umax(unsigned a, unsigned b) { return max(a, b); }
// clang-format on

extern "C" {
int abs(int) noexcept;
long labs(long) noexcept;
long long llabs(long long) noexcept;
void* memcpy(void*, const void*, decltype(sizeof 0)) noexcept;
void* memset(void*, int, decltype(sizeof 0)) noexcept;
int printf(const char*, ...);
}

// Macros, because the C library declares these names and does not export them.
#define __cosf cosf
#define __exp10f exp10f
#define __expf expf
#define __log10f log10f
#define __log2f log2f
#define __logf logf
#define __powf powf
#define __sincosf sincosf
#define __sinf sinf
#define __tanf tanf
#define __tanhf tanhf
