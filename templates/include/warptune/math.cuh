// The functions of an expression option, and the usual activations.
//
// The float versions are for kernels, and docs/expressions.md states their errors. Those that are
// written here have no branches, apart from the sine's for large angles, so a loop over them
// vectorises on a CPU. They cost a GPU at most two special-function instructions. The double
// versions are the C library's, so a reference that computes in double checks the float ones.
//
// Templates also serve the vectors of <warptune/cpu_reals.cuh>, which bring their own primitives.
#pragma once

#include <warptune/angle.cuh>

namespace wt::math {

template <class Real>
WT_INLINE Real where(Real condition, Real then, Real otherwise) {
  return condition != 0 ? then : otherwise;
}

// A NaN wins on either side.
template <class Real>
WT_INLINE Real max(Real a, Real b) {
  return ((b > a) | (b != b)) ? b : a;
}
template <class Real>
WT_INLINE Real min(Real a, Real b) {
  return ((b < a) | (b != b)) ? b : a;
}

WT_INLINE double abs(double x) { return ::fabs(x); }
WT_INLINE double copysign(double x, double sign) { return ::copysign(x, sign); }
WT_INLINE double floor(double x) { return ::floor(x); }
WT_INLINE double fmod(double x, double y) { return ::fmod(x, y); }
WT_INLINE double sqrt(double x) { return ::sqrt(x); }
WT_INLINE double rsqrt(double x) { return 1 / ::sqrt(x); }
WT_INLINE double sin(double x) { return ::sin(x); }
WT_INLINE double cos(double x) { return ::cos(x); }
WT_INLINE double log(double x) { return ::log(x); }
WT_INLINE double pow(double x, double y) { return ::pow(x, y); }
WT_INLINE double exp(double x) { return ::exp(x); }
WT_INLINE double erf(double x) { return ::erf(x); }
WT_INLINE double tanh(double x) { return ::tanh(x); }
WT_INLINE double sigmoid(double x) { return 1 / (1 + ::exp(-x)); }
WT_INLINE double gelu(double x) { return 0.5 * x * ::erfc(-x * 0.7071067811865476); }

WT_INLINE float abs(float x) { return ::fabsf(x); }
WT_INLINE float copysign(float x, float sign) { return ::copysignf(x, sign); }
WT_INLINE float floor(float x) { return ::floorf(x); }
WT_INLINE float fmod(float x, float y) { return ::fmodf(x, y); }
WT_INLINE float sqrt(float x) { return ::sqrtf(x); }
WT_INLINE float log(float x) { return ::logf(x); }
WT_INLINE float pow(float x, float y) { return ::powf(x, y); }

WT_INLINE float if_less(float a, float b, float then, float otherwise) {
  return a < b ? then : otherwise;
}

WT_INLINE float exp(float x) {
#if WT_CPU
  // e^x = 2^n e^r, with n the integer nearest x / ln 2. Adding kRound leaves n in the low bits.
  constexpr float kRound = 0x1.8p23f;
  x = min(max(x, -104.0f), 89.0f);
  const float rounded = x * 1.44269504f + kRound;
  const float n = rounded - kRound;
  const float r = x - n * 0.693359375f + n * 2.12194440e-4f;  // ln 2, in two parts
  const float tail = 1 / 6.0f + r * (1 / 24.0f + r * (1 / 120.0f + r * (1 / 720.0f)));
  const float series = 1 + r * (1 + r * (0.5f + r * tail));
  // 2^n comes in two factors, so that results overflow and underflow where they should.
  const int power = bit_cast<int>(rounded) - bit_cast<int>(float(kRound));
  const auto two_to = [](int exponent) { return bit_cast<float>(u32(exponent + 127) << 23); };
  return series * two_to(power >> 1) * two_to(power - (power >> 1));
#elif WT_CUDA
  // __expf would spend three more instructions on subnormal results.
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.44269504f));
  return x;
#else
  return __expf(x);
#endif
}

WT_INLINE float reciprocal(float x) {
#if WT_CUDA
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return __fdividef(1.0f, x);
#endif
}

WT_INLINE float rsqrt(float x) {
#if WT_CUDA
  return ::rsqrtf(x);
#else
  return 1 / ::sqrtf(x);
#endif
}

// Python's `%`, whose result has the sign of y.
template <class Real>
WT_INLINE Real modulo(Real x, Real y) {
  const Real rest = fmod(x, y);
  return rest == 0 ? copysign(rest, y) : (rest < 0) != (y < 0) ? rest + y : rest;
}

// Python's `//`. It is not floor(x / y), since x / y may round up to a whole number.
template <class Real>
WT_INLINE Real floor_divide(Real x, Real y) {
  if (y == 0) return x / y;
  const Real rest = fmod(x, y);
  const Real nearly = (x - rest) / y - Real(rest != 0 && (rest < 0) != (y < 0));
  const Real whole = floor(nearly);
  return copysign(nearly - whole > Real(0.5) ? whole + 1 : whole, x / y);
}

// The coefficients start with the constant one. Those below minimise the largest relative error.
template <class Real, class... Higher>
WT_INLINE Real polynomial(Real x, float lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return lowest;
  } else {
    return lowest + x * polynomial(x, higher...);
  }
}

// For the rest of an Angle.
template <class Real>
WT_INLINE Real small_sin(Real x) {
  return x * polynomial(x * x, 1.0f, -0.166666493f, 0.00833179802f, -0.000194684602f);
}
template <class Real>
WT_INLINE Real small_cos(Real x) {
  return polynomial(x * x, 1.0f, -0.5f, 0.0416665971f, -0.0013885987f, 2.43226496e-5f);
}

// sin(x + quarters * pi / 2). A GPU's own instruction keeps no digits near the sine's zeros, and
// its library's function needs a stack.
WT_INLINE float shifted_sin(float x, u32 quarters) {
  const Angle angle = reduce_angle(x);
  quarters += angle.quarters;
  const float value = quarters & 1 ? small_cos(angle.rest) : small_sin(angle.rest);
  return quarters & 2 ? -value : value;
}

WT_INLINE float sin(float x) { return shifted_sin(x, 0); }
WT_INLINE float cos(float x) { return shifted_sin(x, 1); }

// The chance that a standard normal variable is over |x|. It keeps its digits where it is tiny.
template <class Real>
WT_INLINE Real normal_tail(Real x) {
  const Real t = reciprocal(1 + 0.36f * abs(x));
  return t * exp(-0.5f * x * x) *
         polynomial(t, 0.14372021f, 0.141672045f, 0.140267789f, 0.0250499733f, 0.183129281f,
                    -0.181362405f, 0.047523085f);
}

template <class Real>
WT_INLINE Real sigmoid(Real x) {
  return reciprocal(1 + exp(-x));
}

// In these two, the subtraction would cancel near zero, where a polynomial takes over.

template <class Real>
WT_INLINE Real tanh(Real x) {
  const Real near =
      x * polynomial(x * x, 1.0f, -0.333330691f, 0.133247763f, -0.0529858582f, 0.0171344914f);
  return if_less(x * x, 0.25f, near, 2 * sigmoid(2 * x) - 1);
}

template <class Real>
WT_INLINE Real erf(Real x) {
  const Real near = x * polynomial(x * x, 1.12837911f, -0.37612325f, 0.11280179f, -0.0267112814f,
                                   0.00491751079f, -0.000563123554f);
  return if_less(x * x, 1.0f, near, copysign(1 - 2 * normal_tail(1.41421356f * x), x));
}

template <class Real>
WT_INLINE Real relu(Real x) {
  return max(x, Real(0));
}

template <class Real>
WT_INLINE Real silu(Real x) {
  return x * sigmoid(x);
}

// x times the tail if x is negative, and otherwise times 1 less the tail.
template <class Real>
WT_INLINE Real gelu(Real x) {
  return x * (0.5f + copysign(Real(0.5f), x) - copysign(normal_tail(x), x));
}

// GELU's tanh approximation, using (1 + tanh u) / 2 = sigmoid(2u).
template <class Real>
WT_INLINE Real gelu_tanh(Real x) {
  return x * sigmoid(x * (Real(1.5957691216057308) + Real(0.07135481627260025) * x * x));
}

}  // namespace wt::math
