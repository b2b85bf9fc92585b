#pragma once

#include <algorithm>
#include <cmath>

#include "emulator/isa/decoder.h"
#include "emulator/isa/float_format.h"

namespace warptune::emulator {

// A float type, and the modifiers that say how its elements are read and written.
struct FloatMode {
  Type type;
  Rounding rounding = Rounding::kNearestEven;
  bool flush = false, saturate = false, relu = false, finite = false;

  static FloatMode Take(Decoder& decoder) {
    return {.type = decoder.TakeType(),
            .rounding = decoder.TakeRounding().value_or(Rounding::kNearestEven),
            .flush = decoder.Take("ftz"),
            .saturate = decoder.Take("sat"),
            .relu = decoder.Take("relu"),
            .finite = decoder.Take("satfinite")};
  }

  // Whether the host's own float arithmetic does the same.
  bool is_plain_f32() const { return *this == FloatMode{kF32}; }

  double Read(uint64_t bits, int index = 0) const {
    bits = type.Element(bits, index);
    return DecodeFloat(flush ? FlushSubnormal(bits, type) : bits, type);
  }

  uint64_t Write(double value, int index = 0) const {
    if (saturate) value = value > 0 ? std::min(value, 1.0) : 0.0;
    if (relu && std::signbit(value) && !std::isnan(value)) value = 0;
    const uint64_t bits = EncodeFloat(value, type, rounding, finite);
    return (flush ? FlushSubnormal(bits, type) : bits) << (index * type.bits);
  }

  bool operator==(const FloatMode&) const = default;
};

inline uint64_t CanonicalBits(float value) {
  return std::isnan(value) ? LowBits(31) : std::bit_cast<uint32_t>(value);
}

// A NaN loses to a number, and -0 is below +0.
inline double MinOrMax(double a, double b, bool minimum) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) ? b : a;
  return (a == b ? std::signbit(a) : a < b) == minimum ? a : b;
}

}  // namespace warptune::emulator
