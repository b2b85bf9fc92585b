// Logic, shifts and bit fields.
#include <algorithm>
#include <bit>

#include "emulator/isa/instruction_set.h"
#include "emulator/isa/lanewise.h"

namespace warptune::emulator {
namespace {

Action DefineAnd(Decoder& d) {
  return Lanewise<2>(d, d.TakeType(), std::bit_and(), Flow::Bitwise());
}
Action DefineOr(Decoder& d) { return Lanewise<2>(d, d.TakeType(), std::bit_or(), Flow::Bitwise()); }
Action DefineXor(Decoder& d) {
  return Lanewise<2>(d, d.TakeType(), std::bit_xor(), Flow::Bitwise());
}
Action DefineNot(Decoder& d) {
  return Lanewise<1>(d, d.TakeType(), std::bit_not(), Flow::Bitwise());
}

Action DefineCnot(Decoder& d) {
  const Type type = d.TakeType();
  return Lanewise<1>(d, type, [=](uint64_t a) { return type.Extend(a) == 0; });
}

Action DefineLop3(Decoder& d) {
  return Lanewise<4>(
      d, d.TakeType(),
      [](uint64_t a, uint64_t b, uint64_t c, uint64_t table) {
        uint64_t result = 0;
        for (const int row : SetBits(table & 0xff)) {
          result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
        }
        return result;
      },
      Flow::Bitwise());
}

// A shift by the width or more empties the register, unlike C++'s.
Action DefineShl(Decoder& d) {
  return Lanewise<2>(
      d, d.TakeType(), [](uint64_t a, uint32_t count) { return count < 64 ? a << count : 0; },
      Flow::Bitwise(1));
}

Action DefineShr(Decoder& d) {
  const Type type = d.TakeType();
  return Lanewise<2>(
      d, type,
      [=](uint64_t a, uint32_t count) -> uint64_t {
        a = type.Extend(a);
        if (type.is_signed()) return static_cast<int64_t>(a) >> std::min(count, 63U);
        return count < 64 ? a >> count : 0;
      },
      Flow::Bitwise(1));
}

Action DefineFunnelShift(Decoder& d) {
  const bool left = d.Choose({"l", "r"}) == 0;
  const bool wrap = d.Choose({"wrap", "clamp"}) == 0;
  return Lanewise<3>(
      d, d.TakeType(),
      [=](uint32_t low, uint64_t high, uint32_t count) {
        count = wrap ? count % 32 : std::min(count, 32U);
        return (high << 32 | low) >> (left ? 32 - count : count);
      },
      Flow::Bitwise(2));
}

Action DefinePopc(Decoder& d) {
  const Type type = d.TakeType();
  return Lanewise<1>(d, type, [=](uint64_t a) { return std::popcount(type.Extend(a)); });
}

Action DefineClz(Decoder& d) {
  const Type type = d.TakeType();
  return Lanewise<1>(d, type,
                     [=](uint64_t a) { return type.bits - std::bit_width(type.Extend(a)); });
}

Action DefineBfind(Decoder& d) {
  const Type type = d.TakeType();
  const bool as_shift = d.Take("shiftamt");
  return Lanewise<1>(d, type, [=](uint64_t a) {
    const int width = std::bit_width(type.Extend(type.Less(a, 0) ? ~a : a));
    return as_shift && width != 0 ? type.bits - width : width - 1;
  });
}

Action DefineBrev(Decoder& d) {
  const Type type = d.TakeType();
  return Lanewise<1>(
      d, type,
      [=](uint64_t a) {
        uint64_t result = 0;
        for (int bit = 0; bit < type.bits; ++bit) result = result << 1 | (a >> bit & 1);
        return result;
      },
      Flow::Bitwise());
}

Action DefineBfe(Decoder& d) {
  const Type type = d.TakeType();
  return Lanewise<3>(
      d, type,
      [=](uint64_t a, uint8_t first, uint8_t length) -> uint64_t {
        const int end = std::min<int>(first + length, type.bits);
        const int taken = std::max(end - first, 0);
        const bool negative = type.is_signed() && length != 0 && (a >> (end - 1) & 1) != 0;
        return (a >> first % 64 & LowBits(taken)) | (negative ? ~LowBits(taken) : 0);
      },
      Flow::Bitwise(1));
}

Action DefineBfi(Decoder& d) {
  return Lanewise<4>(
      d, d.TakeType(),
      [](uint64_t field, uint64_t b, uint8_t first, uint8_t length) {
        if (first >= 64) return b;
        const uint64_t mask = LowBits(length) << first;
        return (b & ~mask) | (field << first & mask);
      },
      Flow::Bitwise(2));
}

Action DefineBmsk(Decoder& d) {
  const bool wrap = d.Choose({"wrap", "clamp"}) == 0;
  return Lanewise<2>(d, d.TakeType(), [=](uint32_t first, uint32_t length) {
    return wrap ? LowBits(length % 32) << first % 32
                : LowBits(std::min(length, 32U)) << std::min(first, 32U);
  });
}

Action DefineSzext(Decoder& d) {
  const bool wrap = d.Choose({"wrap", "clamp"}) == 0;
  const Type type = d.TakeType();
  return Lanewise<2>(
      d, type,
      [=](uint64_t a, uint32_t bits) {
        bits = wrap ? bits % 32 : std::min(bits, 32U);
        return bits == 0 ? 0 : Type{type.kind, static_cast<uint8_t>(bits)}.Extend(a);
      },
      Flow::Bitwise(1));
}

// The position of the n-th set bit from `base`, upwards or downwards as n's sign says.
Action DefineFns(Decoder& d) {
  return Lanewise<3>(d, d.TakeType(), [](uint32_t mask, uint32_t base, int32_t n) {
    if (n == 0) return base < 32 && (mask >> base & 1) != 0 ? base : ~0U;
    const int step = n > 0 ? 1 : -1;
    for (uint32_t bit = base; bit < 32; bit += step) {
      if ((mask >> bit & 1) != 0) n -= step;
      if (n == 0) return bit;
    }
    return ~0U;
  });
}

Action DefinePrmt(Decoder& d) {
  // In a mode, the last operand chooses one of four selections.
  static constexpr uint16_t kModes[][4] = {
      {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
      {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
      {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
  const int mode = d.TakeOneOf({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
  const auto permute = [=](uint32_t low, uint64_t high, uint32_t selectors) {
    if (mode >= 0) selectors = kModes[mode][selectors % 4];
    uint32_t result = 0;
    for (int i = 0; i < 4; ++i, selectors >>= 4) {
      uint8_t byte = (high << 32 | low) >> (selectors & 7) * 8;
      if ((selectors & 8) != 0) byte = byte >= 0x80 ? 0xff : 0;
      result |= uint32_t{byte} << i * 8;
    }
    return result;
  };
  return Lanewise<3>(d, d.TakeType(), permute, Flow::Bitwise(2));
}

}  // namespace

std::span<const Opcode> BitOpcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"and", DefineAnd},   {"or", DefineOr},       {"xor", DefineXor},
      {"not", DefineNot},   {"cnot", DefineCnot},   {"lop3", DefineLop3},
      {"shl", DefineShl},   {"shr", DefineShr},     {"shf", DefineFunnelShift},
      {"popc", DefinePopc}, {"clz", DefineClz},     {"bfind", DefineBfind},
      {"brev", DefineBrev}, {"bfe", DefineBfe},     {"bfi", DefineBfi},
      {"bmsk", DefineBmsk}, {"szext", DefineSzext}, {"fns", DefineFns},
      {"prmt", DefinePrmt},
  };
  return kOpcodes;
}

}  // namespace warptune::emulator
