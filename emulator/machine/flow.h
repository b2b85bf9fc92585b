#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "emulator/bits.h"

namespace warptune::emulator {

// How the unwritten bits of an instruction's operands reach its results.
struct Flow {
  static constexpr size_t kMaxOperands = 4;
  using Operands = std::array<uint64_t, kMaxOperands>;
  // From the unwritten bits and the values of one lane's operands, to those of each result.
  using Rule = std::function<uint64_t(const Operands& unwritten, const Operands& values)>;

  enum Kind : uint8_t {
    kNone,    // They do not: every operand steers the instruction, so such a bit is a finding.
    kOwn,     // The instruction's action passes them on.
    kSpread,  // As `spread` says.
    kProbed,  // Also to the bits that change when they do. The action may only write its results.
  };

  static Flow Own() { return {kOwn}; }

  // Any of them reaches all of the result.
  static Flow Mixed() { return PerElement(64); }

  // Any in one of the packed elements reaches all of that element.
  static Flow PerElement(int bits) {
    return {kSpread, [bits](const Operands& unwritten, const Operands&) {
              const uint64_t any = unwritten[0] | unwritten[1] | unwritten[2] | unwritten[3];
              uint64_t result = 0;
              for (int first = 0; first < 64; first += bits) {
                if ((any >> first & LowBits(bits)) != 0) result |= LowBits(bits) << first;
              }
              return result;
            }};
  }

  // For logic, moves and choices: a bit of the result depends on at most one bit of each of the
  // first `count` operands, so probing is exact. The others say which bits, as a shift's count
  // does.
  static Flow Bitwise(size_t count = kMaxOperands) {
    return {kProbed, [count](const Operands& unwritten, const Operands&) {
              for (size_t i = count; i < kMaxOperands; ++i) {
                if (unwritten[i] != 0) return ~0UL;
              }
              return 0UL;
            }};
  }

  Kind kind = kNone;
  Rule spread;
};

}  // namespace warptune::emulator
