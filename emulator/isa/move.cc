// Moves, and conversions of values and of addresses.
#include <algorithm>
#include <cmath>

#include "emulator/isa/float_mode.h"
#include "emulator/isa/instruction_set.h"
#include "emulator/isa/lanewise.h"
#include "emulator/machine/grid.h"
#include "emulator/machine/memory_access.h"

namespace warptune::emulator {
namespace {

// Each reading costs this much virtual time, so that a loop that waits on a clock ends soon.
constexpr uint64_t kCyclesPerClockRead = 4096;

Action DefineClockRead(Decoder& d, Slot result) {
  const bool nanoseconds = d.TakeOperand().terms[0].name == "%globaltimer";
  return [=](Warp& w) {
    w.grid().Idle(kCyclesPerClockRead);
    uint64_t time = w.grid().cycle();
    if (nanoseconds) time = time * 1e6 / w.grid().launch().clock_khz;
    for (const int lane : w.lanes()) w[result][lane] = time;
  };
}

Action DefineUnpack(Decoder& d, Type type) {
  const std::vector<Slot> parts = d.Results(d.PeekOperand().terms.size());
  const Slot source = d.Source(type);
  const int bits = type.bytes() * 8 / parts.size();
  return [=](Warp& w) {
    for (const int lane : w.lanes()) {
      const uint64_t value = w[source][lane];
      for (size_t i = 0; i < parts.size(); ++i) w[parts[i]][lane] = value >> i * bits;
    }
  };
}

Action DefinePack(Decoder& d, Type type, Slot result) {
  const size_t count = d.PeekOperand().terms.size();
  const auto bits = static_cast<uint8_t>(type.bytes() * 8 / count);
  const std::vector<Slot> parts = d.Sources(count, {Type::kBits, bits});
  return [=](Warp& w) {
    for (const int lane : w.lanes()) {
      uint64_t value = 0;
      for (size_t i = 0; i < count; ++i) value |= (w[parts[i]][lane] & LowBits(bits)) << i * bits;
      w[result][lane] = value;
    }
  };
}

Action DefineWideMov(Decoder& d) {
  const std::vector<Slot> results = d.Results(2), sources = d.Sources(2);
  return [=](Warp& w) {
    for (const int lane : w.lanes()) {
      const uint64_t low = w[sources[0]][lane], high = w[sources[1]][lane];
      w[results[0]][lane] = low;
      w[results[1]][lane] = high;
    }
  };
}

Action DefineMov(Decoder& d) {
  d.set_role(Instruction::kCopies);
  d.Follow(Flow::Bitwise());
  if (d.Take("b128")) return DefineWideMov(d);
  const Type type = d.TakeType();
  if (d.PeekOperand().terms.size() > 1) return DefineUnpack(d, type);
  const Slot result = d.Result();
  const std::vector<Term>& terms = d.PeekOperand().terms;
  if (terms.size() > 1) return DefinePack(d, type, result);
  if (!terms.empty() && (terms[0].name == "%clock" || terms[0].name == "%clock64" ||
                         terms[0].name == "%globaltimer")) {
    return DefineClockRead(d, result);
  }
  const Address value = d.Value(type);
  return [=](Warp& w) {
    const uint64_t* in = w[value.base];
    uint64_t* out = w[result];
    for (const int lane : w.lanes()) out[lane] = in[lane] + value.offset;
  };
}

uint64_t Highest(Type type) { return LowBits(type.bits - type.is_signed()); }
uint64_t Lowest(Type type) { return type.is_signed() ? ~Highest(type) : 0; }

uint64_t ClampInteger(uint64_t value, Type from, Type to) {
  if (!from.Less(value, 0)) return std::min(from.Extend(value), Highest(to));
  return std::max<int64_t>(from.Extend(value), Lowest(to));
}

uint64_t FloatToInteger(double value, Type from, Type to) {
  // NaN gives zero, unless 64 bits are involved on either side.
  if (std::isnan(value)) return from == kF64 || to.bits == 64 ? to.Extend(1UL << (to.bits - 1)) : 0;
  if (value >= static_cast<double>(Highest(to))) return Highest(to);
  if (value <= static_cast<double>(static_cast<int64_t>(Lowest(to)))) return Lowest(to);
  return value < 0 ? static_cast<int64_t>(value) : static_cast<uint64_t>(value);
}

uint64_t IntegerToFloat(uint64_t value, Type from, const FloatMode& to) {
  // Each half is exact as a double, so their sum is the only rounding.
  value = from.Extend(value);
  const double high = from.is_signed() ? static_cast<double>(static_cast<int32_t>(value >> 32))
                                       : static_cast<double>(value >> 32);
  const auto low = static_cast<double>(value & LowBits(32));
  if (to.type != kF64) return to.Write(NarrowFma(high, 0x1p32, low, Rounding::kNearestEven));
  if (value == 0) return 0;
  return to.Write(WithRounding(
      to.rounding, [](double a, double b, double c) { return a * b + c; }, high, 0x1p32, low));
}

// Each element of the result comes from one of the source's, or from one of two sources.
Flow ConversionFlow(Type from, Type to) {
  return {Flow::kSpread, [=](const Flow::Operands& unwritten, const Flow::Operands&) {
            const bool joins = to.count > from.count;
            const bool low = from.Element(unwritten[joins], 0) != 0;
            if (to.count == 1) return low ? ~0UL : 0;
            const bool high = from.Element(unwritten[0], !joins) != 0;
            return (low ? LowBits(to.bits) : 0) | (high ? LowBits(to.bits) << to.bits : 0);
          }};
}

// Two clamped integers go into the low bits, above which the third operand is shifted in.
Action DefineCvtPack(Decoder& d) {
  d.Expect("sat");
  const int narrow = d.TakeOneOf({"u2", "s2", "u4", "s4"});
  const Type to = narrow < 0 ? d.TakeType()
                             : Type{narrow % 2 == 0 ? Type::kUnsigned : Type::kSigned,
                                    static_cast<uint8_t>(narrow < 2 ? 2 : 4)};
  d.Expect("s32");
  if (to.bits > 16) d.Reject("it packs at most 16 bits of each value");
  const uint64_t mask = LowBits(to.bits);
  const auto join = [=](uint64_t a, uint64_t b, uint64_t c) {
    return (c << to.bits | (a & mask)) << to.bits | (b & mask);
  };
  const auto pack = [=](uint64_t a, uint64_t b, uint64_t c = 0) {
    return join(ClampInteger(a, kS32, to), ClampInteger(b, kS32, to), c);
  };
  const Flow flow{Flow::kSpread, [=](const Flow::Operands& unwritten, const Flow::Operands&) {
                    return join(unwritten[0] != 0 ? mask : 0, unwritten[1] != 0 ? mask : 0,
                                unwritten[2]);
                  }};
  return d.Take("b32") ? Lanewise<3>(d, kS32, pack, flow) : Lanewise<2>(d, kS32, pack, flow);
}

Action DefineCvt(Decoder& d) {
  if (d.Take("pack")) return DefineCvtPack(d);
  FloatMode to = FloatMode::Take(d);
  FloatMode from{d.TakeType()};
  // Here .ftz applies to whichever side is f32.
  from.flush = to.flush && from.type == kF32;
  to.flush = to.flush && to.type == kF32;
  const int integral = d.TakeOneOf({"rni", "rzi", "rmi", "rpi"});
  const auto read = [=](uint64_t bits, int index) {
    const double value = from.Read(bits, index);
    return integral < 0 ? value : RoundToIntegral(value, static_cast<Rounding>(integral));
  };
  const Flow flow = ConversionFlow(from.type, to.type);

  if (!from.type.is_float() && to.type.is_float()) {
    return Lanewise<1>(
        d, from.type, [=](uint64_t a) { return IntegerToFloat(a, from.type, to); }, flow);
  }
  if (!from.type.is_float()) {
    return Lanewise<1>(
        d, from.type,
        [=](uint64_t a) {
          return to.saturate ? ClampInteger(a, from.type, to.type)
                             : to.type.Extend(from.type.Extend(a));
        },
        to.saturate ? flow : Flow::Bitwise());
  }
  if (!to.type.is_float()) {
    return Lanewise<1>(
        d, from.type, [=](uint64_t a) { return FloatToInteger(read(a, 0), from.type, to.type); },
        flow);
  }
  if (from.is_plain_f32() && to == FloatMode{kF64}) {
    return Lanewise<1>(d, kF32,
                       [](uint64_t a) { return std::bit_cast<uint64_t>(double{AsFloat(a)}); });
  }
  if (to.is_plain_f32() && from == FloatMode{from.type} && integral < 0) {
    return Lanewise<1>(
        d, from.type,
        [type = from.type](uint64_t a) {
          return CanonicalBits(static_cast<float>(DecodeFloat(a, type)));
        },
        flow);
  }
  if (to.type.count > from.type.count) {
    return Lanewise<2>(
        d, from.type,
        [=](uint64_t upper, uint64_t lower) {
          return to.Write(read(upper, 0), 1) | to.Write(read(lower, 0), 0);
        },
        flow);
  }
  return Lanewise<1>(
      d, from.type,
      [=](uint64_t a) {
        return to.Write(read(a, 0)) | (to.type.count == 2 ? to.Write(read(a, 1), 1) : 0);
      },
      flow);
}

// Only shared memory has addresses of its own.
Action DefineCvta(Decoder& d) {
  const bool to_generic = !d.Take("to");
  const bool shared = d.TakeSpace() == Space::kShared;
  const Type type = d.TakeType();
  const Slot result = d.Result();
  const Address value = d.Value(type);
  d.Follow(Flow::Mixed());
  const uint64_t mask = shared ? LowBits(32) : ~0UL;
  const uint64_t window = shared && to_generic ? kSharedWindow : 0;
  return [=](Warp& w) {
    for (const int lane : w.lanes()) w[result][lane] = (w.Evaluate(value, lane) & mask) + window;
  };
}

Action DefineIsspacep(Decoder& d) {
  const bool whole_cluster = d.Has("shared::cluster");
  const Space space = d.TakeSpace();
  if (space == Space::kConst) d.Reject("constants are kept in global memory");
  d.Follow(Flow::Mixed());
  const Slot result = d.Result(), source = d.Source();
  return [=](Warp& w) {
    for (const int lane : w.lanes()) {
      const uint64_t address = w[source][lane];
      const uint64_t window = address & ~(kWindowBytes - 1);
      const Space actual = address >> 32 == kSharedWindow >> 32 ? Space::kShared
                           : window == kLocalWindow             ? Space::kLocal
                           : window == kParamWindow             ? Space::kParam
                                                                : Space::kGlobal;
      const bool reachable = actual != Space::kShared || whole_cluster ||
                             RankOf(address, w.block()) == w.block().rank();
      w[result][lane] = actual == space && reachable;
    }
  };
}

Action DefineMapa(Decoder& d) {
  d.RequireHopper();
  d.TakeSpace();
  const Type type = d.TakeType();
  const Slot result = d.Result();
  const Address address = d.Value(type);
  const Slot rank = d.Source();
  d.Follow(Flow::Mixed());
  return [=](Warp& w) {
    for (const int lane : w.lanes()) {
      const uint64_t tag = static_cast<uint8_t>(w[rank][lane] + 1);
      w[result][lane] =
          (w.Evaluate(address, lane) & ~(0xffUL << kSharedRankShift)) | tag << kSharedRankShift;
    }
  };
}

Action DefineGetctarank(Decoder& d) {
  d.RequireHopper();
  d.TakeSpace();
  const Type type = d.TakeType();
  const Slot result = d.Result();
  const Address address = d.Value(type);
  d.Follow(Flow::Mixed());
  return [=](Warp& w) {
    for (const int lane : w.lanes()) w[result][lane] = RankOf(w.Evaluate(address, lane), w.block());
  };
}

}  // namespace

std::span<const Opcode> MoveOpcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"mov", DefineMov},           {"cvt", DefineCvt},   {"cvta", DefineCvta},
      {"isspacep", DefineIsspacep}, {"mapa", DefineMapa}, {"getctarank", DefineGetctarank},
  };
  return kOpcodes;
}

}  // namespace warptune::emulator
