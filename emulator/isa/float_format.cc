#include "emulator/isa/float_format.h"

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <limits>

namespace warptune::emulator {
namespace {

constexpr int kDoubleMantissaBits = 52;
constexpr int kDoubleBias = 1023;

// A tf32 sits in the top of its register.
int PaddingBits(Type type) { return type.bits - 1 - type.exponent_bits - type.mantissa_bits; }
int Bias(Type type) { return (1 << (type.exponent_bits - 1)) - 1; }

// Magnitudes as codes. e4m3 has no infinity, and spends only its last code on NaN.
uint64_t NanCode(Type type) { return LowBits(type.exponent_bits + type.mantissa_bits); }
uint64_t OverflowCode(Type type) {
  return type.exponent_bits == 4 ? NanCode(type)
                                 : LowBits(type.exponent_bits) << type.mantissa_bits;
}

double PowerOfTwo(int exponent) {
  return AsDouble(static_cast<uint64_t>(exponent + kDoubleBias) << kDoubleMantissaBits);
}

bool Truncates(Rounding rounding, bool negative) {
  return rounding == Rounding::kZero || rounding == (negative ? Rounding::kUp : Rounding::kDown);
}

// The code of a finite, non-zero magnitude, with no upper limit on the exponent.
uint64_t RoundMagnitude(double value, Type type, Rounding rounding) {
  const auto bits = std::bit_cast<uint64_t>(std::fabs(value));
  const int exponent = static_cast<int>(bits >> kDoubleMantissaBits) - kDoubleBias;
  const uint64_t significand = (bits & LowBits(kDoubleMantissaBits)) | 1UL << kDoubleMantissaBits;
  const int above_subnormal = exponent - (1 - Bias(type));
  const int dropped =
      std::min(kDoubleMantissaBits - type.mantissa_bits - std::min(above_subnormal, 0), 63);
  const uint64_t kept = significand >> dropped;
  const uint64_t rest = significand & LowBits(dropped);
  const uint64_t half = 1UL << (dropped - 1);
  bool up = rest != 0 && !Truncates(rounding, value < 0);
  if (rounding == Rounding::kNearestEven) up = rest > half || (rest == half && (kept & 1) != 0);
  if (rounding == Rounding::kNearestAway) up = rest >= half;
  // The leading bit, and a carry out of the mantissa, both add to the exponent field.
  return (static_cast<uint64_t>(std::max(above_subnormal, 0)) << type.mantissa_bits) + kept + up;
}

}  // namespace

double DecodeFloat(uint64_t bits, Type type) {
  if (type.bits == 64) return AsDouble(bits);
  if (type.exponent_bits == 8) {
    return AsFloat((bits & ~LowBits(PaddingBits(type))) << (32 - type.bits));
  }
  const uint64_t code = bits & NanCode(type);
  const int exponent = code >> type.mantissa_bits;
  const uint64_t significand = (code & LowBits(type.mantissa_bits)) | uint64_t{exponent != 0}
                                                                          << type.mantissa_bits;
  double magnitude = static_cast<int>(significand) *
                     PowerOfTwo(std::max(exponent, 1) - Bias(type) - type.mantissa_bits);
  if (code >= OverflowCode(type)) {
    magnitude = code == OverflowCode(type) && code != NanCode(type)
                    ? std::numeric_limits<double>::infinity()
                    : std::numeric_limits<double>::quiet_NaN();
  }
  return std::copysign(magnitude, 0.5 - (bits >> (type.bits - 1) & 1));
}

uint64_t EncodeFloat(double value, Type type, Rounding rounding, bool finite) {
  if (std::isnan(value)) return LowBits(type.bits - 1) & ~LowBits(PaddingBits(type));
  if (type.bits == 64) return std::bit_cast<uint64_t>(value);
  const bool negative = std::signbit(value);
  uint64_t code = 0;
  if (std::isinf(value)) {
    code = OverflowCode(type) - finite;
  } else if (value != 0) {
    code = std::min(RoundMagnitude(value, type, rounding),
                    OverflowCode(type) - (finite || Truncates(rounding, negative)));
  }
  return code << PaddingBits(type) | uint64_t{negative} << (type.bits - 1);
}

uint64_t FlushSubnormal(uint64_t bits, Type type) {
  const uint64_t sign = 1UL << (type.bits - 1);
  return (bits & (sign - 1)) >> (type.bits - 1 - type.exponent_bits) == 0 ? bits & sign : bits;
}

double NarrowFma(double a, double b, double c, Rounding rounding) {
  const double product = a * b;  // Exact: at most 48 bits.
  const double sum = product + c;
  if (sum == 0) return rounding == Rounding::kDown ? -(-product - c) : sum;
  // Knuth's two-sum recovers what the addition lost.
  const double part = sum - product;
  const double lost = (product - (sum - part)) + (c - part);
  if (!std::isfinite(sum) || lost == 0) return sum;
  return AsDouble((std::bit_cast<uint64_t>(sum) - ((lost < 0) != (sum < 0))) | 1);
}

double WithRounding(Rounding rounding, double (*operation)(double, double, double), double a,
                    double b, double c) {
  if (rounding == Rounding::kNearestEven) return operation(a, b, c);
  std::fesetround(rounding == Rounding::kZero   ? FE_TOWARDZERO
                  : rounding == Rounding::kDown ? FE_DOWNWARD
                                                : FE_UPWARD);
  // An opaque call, so that the compiler cannot move the arithmetic past the change of mode.
  auto* volatile opaque = operation;
  const double result = opaque(a, b, c);
  std::fesetround(FE_TONEAREST);
  return result;
}

double RoundToIntegral(double value, Rounding rounding) {
  if (rounding == Rounding::kZero) return std::trunc(value);
  if (rounding == Rounding::kDown) return std::floor(value);
  return rounding == Rounding::kUp ? std::ceil(value) : std::nearbyint(value);
}

}  // namespace warptune::emulator
