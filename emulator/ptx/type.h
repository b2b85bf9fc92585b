#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "emulator/bits.h"

namespace warptune::emulator {

// A PTX type, such as .s32 or .bf16x2.
struct Type {
  enum Kind : uint8_t { kBits, kUnsigned, kSigned, kFloat, kPredicate };

  Kind kind = kBits;
  uint8_t bits = 64;  // Of one element.
  uint8_t exponent_bits = 0;
  uint8_t mantissa_bits = 0;
  uint8_t count = 1;  // Elements packed into one register.

  int bytes() const { return bits * count / 8; }
  bool is_float() const { return kind == kFloat; }
  bool is_signed() const { return kind == kSigned; }
  Type element() const { return {kind, bits, exponent_bits, mantissa_bits}; }

  // The value of a register's low bits, extended to 64. What lies above them means nothing.
  uint64_t Extend(uint64_t value) const {
    const int unused = 64 - bits * count;
    value <<= unused;
    return is_signed() ? static_cast<int64_t>(value) >> unused : value >> unused;
  }

  uint64_t Element(uint64_t value, int index) const {
    return (value >> (index * bits)) & LowBits(bits);
  }

  bool Less(uint64_t a, uint64_t b) const {
    a = Extend(a);
    b = Extend(b);
    return is_signed() ? static_cast<int64_t>(a) < static_cast<int64_t>(b) : a < b;
  }

  bool operator==(const Type&) const = default;
};

inline constexpr Type kU32{Type::kUnsigned, 32};
inline constexpr Type kS32{Type::kSigned, 32};
inline constexpr Type kU64{Type::kUnsigned, 64};
inline constexpr Type kS64{Type::kSigned, 64};
// Such a register takes two slots, and instructions see it as a vector of two.
inline constexpr Type kB128{.count = 2};
inline constexpr Type kE4m3{Type::kFloat, 8, 4, 3};
inline constexpr Type kF16{Type::kFloat, 16, 5, 10};
inline constexpr Type kBf16{Type::kFloat, 16, 8, 7};
inline constexpr Type kTf32{Type::kFloat, 32, 8, 10};
inline constexpr Type kF32{Type::kFloat, 32, 8, 23};
inline constexpr Type kF64{Type::kFloat, 64, 11, 52};

// `name` has no leading dot.
std::optional<Type> ParseType(std::string_view name);

enum class Space : uint8_t { kGeneric, kGlobal, kConst, kShared, kLocal, kParam };

std::optional<Space> ParseSpace(std::string_view name);

}  // namespace warptune::emulator
