#pragma once

#include <cstdint>

#include "emulator/isa/decoder.h"

namespace warptune::emulator {

// The operator of an atomic, a warp's redux or a reducing bulk copy.
struct Reduction {
  enum Operator : uint8_t { kAdd, kMin, kMax, kAnd, kOr, kXor, kInc, kDec, kExchange };

  Operator op = kAdd;
  Type type;

  static Operator TakeOperator(Decoder& decoder);
  uint64_t operator()(uint64_t old, uint64_t value) const;
};

}  // namespace warptune::emulator
