// Integer arithmetic. It is done in 64 bits: whoever reads a register ignores what lies above
// its type.
#include <algorithm>

#include "emulator/isa/instruction_set.h"
#include "emulator/isa/lanewise.h"

namespace warptune::emulator {
namespace {

__extension__ using Int128 = __int128;
__extension__ using Uint128 = unsigned __int128;

Int128 Widen(uint64_t value, Type type) {
  value = type.Extend(value);
  return type.is_signed() ? Int128{static_cast<int64_t>(value)} : Int128{value};
}

uint64_t HighProduct(uint64_t a, uint64_t b, Type type) {
  return static_cast<Uint128>(Widen(a, type)) * static_cast<Uint128>(Widen(b, type)) >> type.bits;
}

uint64_t SaturateS32(Int128 value) { return std::clamp<Int128>(value, INT32_MIN, INT32_MAX); }

// The smallest and the largest sum differ wherever a carry is in doubt.
Flow SumFlow() {
  return {Flow::kProbed,
          [](const auto& unwritten, const auto&) { return unwritten[0] | unwritten[1]; }};
}

// The unwritten bits of a * b that come from a. They start above b's low bits that are surely zero.
uint64_t UnwrittenProduct(uint64_t a_unwritten, uint64_t b, uint64_t b_unwritten) {
  const uint64_t lowest = a_unwritten * (b | b_unwritten);
  return lowest | -lowest;
}

// Of a * b + c, where c may be absent.
Flow ProductFlow(Type type) {
  return {Flow::kSpread, [=](const auto& unwritten, const auto& values) {
            return UnwrittenProduct(unwritten[0], type.Extend(values[1]), unwritten[1]) |
                   UnwrittenProduct(unwritten[1], type.Extend(values[0]), unwritten[0]) |
                   unwritten[2] | -unwritten[2];
          }};
}

// add, sub and mad with .cc, and addc, subc and madc. For a subtraction the flag is a borrow.
Action DefineWithCarry(Decoder& d) {
  const Type type = d.TakeType();
  const bool reads_carry = d.mnemonic().ends_with('c');
  const bool writes_carry = d.Take("cc");
  const bool subtracts = d.mnemonic().starts_with("sub");
  const bool multiplies = d.mnemonic().starts_with("mad");
  const bool high = multiplies && d.Choose({"lo", "hi"}) == 1;
  const Slot result = d.Result(), a = d.Source();
  const Slot b = multiplies ? d.Source() : d.linker().Constant(1);
  const Slot c = d.Source();
  d.Follow(Flow::Mixed());
  return [=](Warp& w) {
    for (const int lane : w.lanes()) {
      bool& carry = w.thread(lane).carry;
      const uint64_t product =
          high ? HighProduct(w[a][lane], w[b][lane], type) : w[a][lane] * w[b][lane];
      const Int128 left = product & LowBits(type.bits);
      const Int128 right = Int128{w[c][lane] & LowBits(type.bits)} + (reads_carry && carry);
      const Int128 sum = subtracts ? left - right : left + right;
      w[result][lane] = sum;
      if (writes_carry) carry = sum >> type.bits != 0;
    }
  };
}

// Hopper's add, min and max on two 16-bit halves. They are not types anywhere else.
std::optional<Type> TakeHalves(Decoder& d) {
  const int sign = d.TakeOneOf({"u16x2", "s16x2"});
  if (sign < 0) return std::nullopt;
  return Type{sign == 0 ? Type::kUnsigned : Type::kSigned, 16};
}

template <typename F>
Action OnHalves(Decoder& d, F function) {
  return Lanewise<2>(
      d, kU32,
      [=](uint64_t a, uint64_t b) {
        return function(a >> 16, b >> 16) << 16 | (function(a, b) & LowBits(16));
      },
      Flow::PerElement(16));
}

Action DefineIntegerAdd(Decoder& d) {
  if (d.mnemonic() == "add" && TakeHalves(d)) return OnHalves(d, std::plus());
  if (d.Has("cc")) return DefineWithCarry(d);
  const Type type = d.TakeType();
  const int64_t sign = d.mnemonic() == "sub" ? -1 : 1;
  if (type == kS32 && d.Take("sat")) {
    return Lanewise<2>(d, type, [=](uint64_t a, uint64_t b) {
      return SaturateS32(Widen(a, type) + sign * Widen(b, type));
    });
  }
  return Lanewise<2>(d, type, [=](uint64_t a, uint64_t b) { return a + sign * b; }, SumFlow());
}

Action DefineIntegerMul(Decoder& d) {
  const Type type = d.TakeType();
  if (d.Choose({"lo", "wide", "hi"}) == 2) {
    return Lanewise<2>(d, type, [=](uint64_t a, uint64_t b) { return HighProduct(a, b, type); });
  }
  return Lanewise<2>(
      d, type, [=](uint64_t a, uint64_t b) { return type.Extend(a) * type.Extend(b); },
      ProductFlow(type));
}

Action DefineIntegerMad(Decoder& d) {
  if (d.Has("cc")) return DefineWithCarry(d);
  const Type type = d.TakeType();
  if (d.Choose({"lo", "wide", "hi"}) == 2) {
    return Lanewise<3>(
        d, type, [=](uint64_t a, uint64_t b, uint64_t c) { return HighProduct(a, b, type) + c; });
  }
  return Lanewise<3>(
      d, type,
      [=](uint64_t a, uint64_t b, uint64_t c) { return type.Extend(a) * type.Extend(b) + c; },
      ProductFlow(type));
}

Action DefineMul24(Decoder& d) {
  const Type type{d.TakeType().kind, 24};
  const int shift = d.Choose({"lo", "hi"}) * 16;
  const auto multiply = [=](uint64_t a, uint64_t b, uint64_t c = 0) {
    return (type.Extend(a) * type.Extend(b) >> shift) + c;
  };
  return d.mnemonic() == "mul24" ? Lanewise<2>(d, type, multiply) : Lanewise<3>(d, type, multiply);
}

// The ISA leaves the result of a division by zero to the machine, and does not trap.
Action DefineIntegerDiv(Decoder& d) {
  const Type type = d.TakeType();
  const bool remainder = d.mnemonic() == "rem";
  return Lanewise<2>(d, type, [=](uint64_t a, uint64_t b) -> uint64_t {
    if (type.Extend(b) == 0) return ~0UL;
    return remainder ? Widen(a, type) % Widen(b, type) : Widen(a, type) / Widen(b, type);
  });
}

Action DefineIntegerSign(Decoder& d) {
  const Type type = d.TakeType();
  const bool always = d.mnemonic() == "neg";
  return Lanewise<1>(d, type, [=](uint64_t a) { return always || type.Less(a, 0) ? -a : a; });
}

Action DefineIntegerMinMax(Decoder& d) {
  const std::optional<Type> half = TakeHalves(d);
  const Type type = half ? *half : d.TakeType();
  const bool minimum = d.mnemonic() == "min";
  const bool relu = d.Take("relu");
  const auto choose = [=](uint64_t a, uint64_t b) {
    const uint64_t result = type.Less(a, b) == minimum ? a : b;
    return relu && type.Less(result, 0) ? 0 : result;
  };
  return half ? OnHalves(d, choose) : Lanewise<2>(d, type, choose);
}

Action DefineSad(Decoder& d) {
  const Type type = d.TakeType();
  return Lanewise<3>(d, type, [=](uint64_t a, uint64_t b, uint64_t c) {
    return c + (type.Less(a, b) ? b - a : a - b);
  });
}

Action DefineDotProduct(Decoder& d) {
  const int count = d.mnemonic() == "dp4a" ? 4 : 2;
  const int first = count == 2 ? 2 * d.Choose({"lo", "hi"}) : 0;
  const Type left{d.TakeType().kind, static_cast<uint8_t>(32 / count)};
  const Type right{d.TakeType().kind, 8};
  const auto dot = [=](uint64_t a, uint64_t b, uint64_t c) {
    for (int i = 0; i < count; ++i) {
      c += left.Extend(left.Element(a, i)) * right.Extend(right.Element(b, first + i));
    }
    return c;
  };
  const auto spread = [=](const Flow::Operands& unwritten, const Flow::Operands& values) {
    uint64_t any = unwritten[2];
    for (int i = 0; i < count; ++i) {
      const uint64_t a = left.Element(unwritten[0], i), b = right.Element(unwritten[1], first + i);
      any |= UnwrittenProduct(a, right.Element(values[1], first + i), b) |
             UnwrittenProduct(b, left.Element(values[0], i), a);
    }
    return any != 0 ? ~0UL : 0;
  };
  return Lanewise<3>(d, kU32, dot, {Flow::kSpread, spread});
}

}  // namespace

std::span<const Opcode> IntegerOpcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"add", DefineIntegerAdd},    {"sub", DefineIntegerAdd},  {"mul", DefineIntegerMul},
      {"mad", DefineIntegerMad},    {"div", DefineIntegerDiv},  {"rem", DefineIntegerDiv},
      {"abs", DefineIntegerSign},   {"neg", DefineIntegerSign}, {"min", DefineIntegerMinMax},
      {"max", DefineIntegerMinMax}, {"addc", DefineWithCarry},  {"subc", DefineWithCarry},
      {"madc", DefineWithCarry},    {"mul24", DefineMul24},     {"mad24", DefineMul24},
      {"sad", DefineSad},           {"dp4a", DefineDotProduct}, {"dp2a", DefineDotProduct},
  };
  return kOpcodes;
}

}  // namespace warptune::emulator
