// The functions of an expression option, and the usual activations.
//
// The float versions are for kernels. They have no branches, so a loop over them vectorises on a
// CPU, and they cost a GPU at most two special-function instructions. Their error is about 1e-6 of
// the result or of 1, whichever is larger. The double versions are the C library's, so a reference
// that computes in double checks the float ones.
#pragma once

namespace wt::math {

// As in Python, the first argument wins unless the second beats it, so max(NaN, 0) is NaN.
template <class Real>
WT_INLINE Real max(Real a, Real b) {
  return b > a ? b : a;
}
template <class Real>
WT_INLINE Real min(Real a, Real b) {
  return b < a ? b : a;
}

WT_INLINE double abs(double x) { return ::fabs(x); }
WT_INLINE double floor(double x) { return ::floor(x); }
WT_INLINE double sqrt(double x) { return ::sqrt(x); }
WT_INLINE double log(double x) { return ::log(x); }
WT_INLINE double pow(double x, double y) { return ::pow(x, y); }
WT_INLINE double exp(double x) { return ::exp(x); }
WT_INLINE double erf(double x) { return ::erf(x); }
WT_INLINE double tanh(double x) { return ::tanh(x); }
WT_INLINE double sigmoid(double x) { return 1 / (1 + ::exp(-x)); }

WT_INLINE float abs(float x) { return ::fabsf(x); }
WT_INLINE float floor(float x) { return ::floorf(x); }
WT_INLINE float sqrt(float x) { return ::sqrtf(x); }
WT_INLINE float log(float x) { return ::logf(x); }
WT_INLINE float pow(float x, float y) { return ::powf(x, y); }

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

WT_INLINE float sigmoid(float x) { return reciprocal(1 + exp(-x)); }

WT_INLINE float tanh(float x) {
  // Near zero the subtraction would cancel, and the series is exact to rounding.
  const float square = x * x;
  const float series = x + x * square * (-1 / 3.0f + square * (2 / 15.0f - square * (17 / 315.0f)));
  return square < 0.04f ? series : 2 * sigmoid(2 * x) - 1;
}

// Abramowitz and Stegun's formula 7.1.26.
WT_INLINE float erf(float x) {
  const float t = reciprocal(1 + 0.3275911f * abs(x));
  const float tail = 1.421413741f + t * (-1.453152027f + t * 1.061405429f);
  return ::copysignf(1 - t * (0.254829592f + t * (-0.284496736f + t * tail)) * exp(-x * x), x);
}

template <class Real>
WT_INLINE Real relu(Real x) {
  return max(x, Real(0));
}

template <class Real>
WT_INLINE Real silu(Real x) {
  return x * sigmoid(x);
}

template <class Real>
WT_INLINE Real gelu(Real x) {
  return Real(0.5) * x * (1 + erf(x * Real(0.7071067811865476)));
}

// GELU's tanh approximation, using (1 + tanh u) / 2 = sigmoid(2u).
template <class Real>
WT_INLINE Real gelu_tanh(Real x) {
  return x * sigmoid(x * (Real(1.5957691216057308) + Real(0.07135481627260025) * x * x));
}

#if WT_CUDA && __CUDA_ARCH__ >= 750 && DTYPE_BF16
// Special-function instructions bound an epilogue, and this takes one for the two above. Its 11
// good bits are too few for any wider type.
WT_INLINE float gelu_tanh(float x) {
  float tanh_u;
  asm("tanh.approx.f32 %0, %1;" : "=f"(tanh_u) : "f"(x * (0.79788456f + 0.035677408f * x * x)));
  return 0.5f * x * tanh_u + 0.5f * x;
}
#endif

}  // namespace wt::math
