// Floating-point arithmetic, on every format and on packed pairs. What the ISA rounds is rounded
// exactly. What it approximates is computed in double and rounded to nearest.
#include <cmath>

#include "emulator/isa/float_mode.h"
#include "emulator/isa/instruction_set.h"
#include "emulator/isa/lanewise.h"

namespace warptune::emulator {
namespace {

using DoubleFunction = double (*)(double, double, double);

// `function` takes three values, of which those past kSources are zero.
template <size_t kSources, typename F>
Action Elementwise(Decoder& d, FloatMode mode, F function) {
  return Lanewise<kSources>(
      d, mode.type,
      [=](uint64_t a, uint64_t b = 0, uint64_t c = 0) {
        uint64_t result = 0;
        for (int i = 0; i < mode.type.count; ++i) {
          result |= mode.Write(function(mode.Read(a, i), kSources > 1 ? mode.Read(b, i) : 0,
                                        kSources > 2 ? mode.Read(c, i) : 0),
                               i);
        }
        return result;
      },
      Flow::PerElement(mode.type.bits));
}

// For a product, quotient or root. Of narrow operands, double has over twice the precision, so
// rounding a second time is harmless.
template <size_t kSources>
Action Rounded(Decoder& d, FloatMode mode, DoubleFunction function) {
  const Rounding rounding = mode.type == kF64 ? mode.rounding : Rounding::kNearestEven;
  return Elementwise<kSources>(d, mode, [=](double a, double b, double c) {
    return WithRounding(rounding, function, a, b, c);
  });
}

double FusedMultiplyAdd(const FloatMode& mode, double a, double b, double c) {
  if (mode.type != kF64) return NarrowFma(a, b, c, mode.rounding);
  return WithRounding(
      mode.rounding, [](double x, double y, double z) { return std::fma(x, y, z); }, a, b, c);
}

Action DefineFloatAdd(Decoder& d) {
  const FloatMode mode = FloatMode::Take(d);
  const float sign = d.mnemonic() == "sub" ? -1 : 1;
  if (mode.is_plain_f32()) {
    return Lanewise<2>(d, kF32, [=](uint64_t a, uint64_t b) {
      return CanonicalBits(AsFloat(a) + sign * AsFloat(b));
    });
  }
  return Elementwise<2>(
      d, mode, [=](double a, double b, double) { return FusedMultiplyAdd(mode, sign, b, a); });
}

Action DefineFloatMul(Decoder& d) {
  const FloatMode mode = FloatMode::Take(d);
  if (mode.is_plain_f32()) {
    return Lanewise<2>(
        d, kF32, [](uint64_t a, uint64_t b) { return CanonicalBits(AsFloat(a) * AsFloat(b)); });
  }
  return Rounded<2>(d, mode, [](double a, double b, double) { return a * b; });
}

Action DefineFma(Decoder& d) {
  const FloatMode mode = FloatMode::Take(d);
  if (mode == FloatMode{kF64}) {  // What reference kernels spend their time on.
    return Lanewise<3>(d, kF64, [](uint64_t a, uint64_t b, uint64_t c) {
      return EncodeFloat(std::fma(AsDouble(a), AsDouble(b), AsDouble(c)), kF64);
    });
  }
  if (mode.is_plain_f32()) {
    return Lanewise<3>(d, kF32, [](uint64_t a, uint64_t b, uint64_t c) {
      return CanonicalBits(std::fmaf(AsFloat(a), AsFloat(b), AsFloat(c)));
    });
  }
  return Elementwise<3>(
      d, mode, [=](double a, double b, double c) { return FusedMultiplyAdd(mode, a, b, c); });
}

Action DefineFloatDiv(Decoder& d) {
  const FloatMode mode = FloatMode::Take(d);
  if (d.Take("approx")) {
    // It multiplies by a reciprocal, which flushes to zero.
    return Rounded<2>(d, mode, [](double a, double b, double) {
      return std::fabs(b) > 0x1p126 ? a * std::copysign(0.0, b) : a / b;
    });
  }
  d.Ignore({"full"});
  return Rounded<2>(d, mode, [](double a, double b, double) { return a / b; });
}

Action DefineFloatFunction(Decoder& d) {
  static constexpr std::pair<std::string_view, DoubleFunction> kFunctions[] = {
      {"rcp", [](double a, double, double) { return 1 / a; }},
      {"sqrt", [](double a, double, double) { return std::sqrt(a); }},
      {"rsqrt", [](double a, double, double) { return 1 / std::sqrt(a); }},
      {"sin", [](double a, double, double) { return std::sin(a); }},
      {"cos", [](double a, double, double) { return std::cos(a); }},
      {"lg2", [](double a, double, double) { return std::log2(a); }},
      {"ex2", [](double a, double, double) { return std::exp2(a); }},
      {"tanh", [](double a, double, double) { return std::tanh(a); }},
      {"abs", [](double a, double, double) { return std::fabs(a); }},
      {"neg", [](double a, double, double) { return -a; }},
  };
  d.Ignore({"approx"});
  const auto* entry = std::ranges::find_if(
      kFunctions, [&](const auto& candidate) { return candidate.first == d.mnemonic(); });
  return Rounded<1>(d, FloatMode::Take(d), entry->second);
}

Action DefineFloatMinMax(Decoder& d) {
  const bool minimum = d.mnemonic() == "min";
  const bool keeps_nan = d.Take("NaN");
  const bool by_magnitude = d.Take("xorsign") && d.Take("abs");
  return Elementwise<2>(d, FloatMode::Take(d), [=](double a, double b, double) {
    if (by_magnitude && !(keeps_nan && std::isunordered(a, b))) {
      const double magnitude = MinOrMax(std::fabs(a), std::fabs(b), minimum);
      return std::signbit(a) != std::signbit(b) ? -magnitude : magnitude;
    }
    return keeps_nan && std::isunordered(a, b) ? a + b : MinOrMax(a, b, minimum);
  });
}

Action DefineCopysign(Decoder& d) {
  const Type type = d.TakeType();
  const uint64_t sign = 1UL << (type.bits - 1);
  return Lanewise<2>(
      d, type, [=](uint64_t a, uint64_t b) { return (a & sign) | (b & ~sign); }, Flow::Bitwise());
}

Action DefineTestp(Decoder& d) {
  const int test = d.Choose({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  const Type type = d.TakeType();
  return Lanewise<1>(d, type, [=](uint64_t a) {
    const double value = DecodeFloat(a, type);
    const bool subnormal = value != 0 && DecodeFloat(FlushSubnormal(a, type), type) == 0;
    // The ISA counts zero as normal.
    const bool answers[] = {std::isfinite(value),
                            std::isinf(value),
                            !std::isnan(value),
                            std::isnan(value),
                            std::isfinite(value) && !subnormal,
                            subnormal};
    return answers[test];
  });
}

}  // namespace

std::span<const Opcode> FloatOpcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"add", DefineFloatAdd},
      {"sub", DefineFloatAdd},
      {"mul", DefineFloatMul},
      {"fma", DefineFma},
      {"mad", DefineFma},
      {"div", DefineFloatDiv},
      {"min", DefineFloatMinMax},
      {"max", DefineFloatMinMax},
      {"abs", DefineFloatFunction},
      {"neg", DefineFloatFunction},
      {"rcp", DefineFloatFunction},
      {"sqrt", DefineFloatFunction},
      {"rsqrt", DefineFloatFunction},
      {"sin", DefineFloatFunction},
      {"cos", DefineFloatFunction},
      {"lg2", DefineFloatFunction},
      {"ex2", DefineFloatFunction},
      {"tanh", DefineFloatFunction},
      {"copysign", DefineCopysign},
      {"testp", DefineTestp},
  };
  return kOpcodes;
}

}  // namespace warptune::emulator
