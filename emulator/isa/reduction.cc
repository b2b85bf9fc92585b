#include "emulator/isa/reduction.h"

#include "emulator/isa/float_mode.h"

namespace warptune::emulator {

Reduction::Operator Reduction::TakeOperator(Decoder& decoder) {
  decoder.Ignore({"noftz"});
  return static_cast<Operator>(
      decoder.Choose({"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch"}));
}

uint64_t Reduction::operator()(uint64_t old, uint64_t value) const {
  if (type.is_float() && op <= kMax) {
    const FloatMode mode{type};
    uint64_t result = 0;
    for (int i = 0; i < type.count; ++i) {
      const double a = mode.Read(old, i), b = mode.Read(value, i);
      result |= mode.Write(op == kAdd ? a + b : MinOrMax(a, b, op == kMin), i);
    }
    return result;
  }
  switch (op) {
    case kAdd:
      return old + value;
    case kMin:
    case kMax:
      return type.Less(old, value) == (op == kMin) ? old : value;
    case kAnd:
      return old & value;
    case kOr:
      return old | value;
    case kXor:
      return old ^ value;
    case kInc:
      return type.Less(old, value) ? old + 1 : 0;
    case kDec:
      return type.Extend(old) == 0 || type.Less(value, old) ? value : old - 1;
    case kExchange:
      break;
  }
  return value;
}

}  // namespace warptune::emulator
