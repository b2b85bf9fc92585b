// Comparison and selection.
#include "emulator/isa/float_mode.h"
#include "emulator/isa/instruction_set.h"
#include "emulator/isa/lanewise.h"

namespace warptune::emulator {
namespace {

// The `CmpOp[.BoolOp][.ftz].type a, b[, c]` that set and setp share.
class Comparison {
 public:
  explicit Comparison(Decoder& d)
      : accepted_(TakeRelation(d)),
        logic_(static_cast<Logic>(d.TakeOneOf({"and", "or", "xor"}))),
        mode_{.type = d.TakeType(), .flush = d.Take("ftz")},
        a_(d.Source(mode_.type)),
        b_(d.Source(mode_.type)) {
    if (logic_ != kNone) c_ = d.Condition();
  }

  int count() const { return mode_.type.count; }
  bool combines() const { return logic_ != kNone; }

  bool Holds(Warp& w, int lane, int element) const {
    const uint64_t a = w[a_][lane], b = w[b_][lane];
    if (!mode_.type.is_float()) {
      return accepted_ & (mode_.type.Less(a, b)   ? kLess
                          : mode_.type.Less(b, a) ? kGreater
                                                  : kEqual);
    }
    const double x = mode_.Read(a, element), y = mode_.Read(b, element);
    return accepted_ & (x < y ? kLess : x > y ? kGreater : x == y ? kEqual : kUnordered);
  }

  bool Combine(Warp& w, int lane, bool holds) const {
    if (logic_ == kNone) return holds;
    const bool c = w.Test(c_, lane);
    return logic_ == kAnd ? holds && c : logic_ == kOr ? holds || c : holds != c;
  }

 private:
  enum Outcome { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };
  enum Logic { kNone = -1, kAnd, kOr, kXor };

  // A relation is the set of outcomes that satisfy it.
  static int TakeRelation(Decoder& d) {
    constexpr int kUnsigned[] = {kLess, kLess | kEqual, kGreater, kGreater | kEqual};
    if (const int index = d.TakeOneOf({"lo", "ls", "hi", "hs"}); index >= 0)
      return kUnsigned[index];
    return 1 + d.Choose({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu",
                         "gtu", "neu", "geu"});
  }

  int accepted_;
  Logic logic_;
  FloatMode mode_;
  Slot a_, b_;
  Predicate c_;
};

Action DefineSetp(Decoder& d) {
  const auto results = d.ResultAndFlag();
  const Comparison comparison(d);
  d.Follow(Flow::Mixed());
  return [=](Warp& w) {
    for (const int lane : w.lanes()) {
      const bool first = comparison.Holds(w, lane, 0);
      const bool second = comparison.count() == 2 ? comparison.Holds(w, lane, 1) : !first;
      const bool p = comparison.Combine(w, lane, first), q = comparison.Combine(w, lane, second);
      w[results.first][lane] = p;
      w[results.second][lane] = q;
    }
  };
}

Action DefineSet(Decoder& d) {
  const Type type = d.TakeType();
  const Slot result = d.Result();
  const Comparison comparison(d);
  const int bits = type.bytes() * 8 / comparison.count();
  d.Follow(comparison.count() == 2 && !comparison.combines() ? Flow::PerElement(16)
                                                             : Flow::Mixed());
  const uint64_t truth = type.is_float() ? EncodeFloat(1, type) : LowBits(bits);
  return [=](Warp& w) {
    for (const int lane : w.lanes()) {
      uint64_t value = 0;
      for (int i = 0; i < comparison.count(); ++i) {
        if (comparison.Combine(w, lane, comparison.Holds(w, lane, i))) value |= truth << i * bits;
      }
      w[result][lane] = value;
    }
  };
}

Action DefineSelp(Decoder& d) {
  const Type type = d.TakeType();
  const Slot result = d.Result(), a = d.Source(type), b = d.Source(type);
  const Predicate condition = d.Condition();
  d.Follow(Flow::Bitwise());
  return [=](Warp& w) {
    for (const int lane : w.lanes()) w[result][lane] = w[w.Test(condition, lane) ? a : b][lane];
  };
}

Action DefineSlct(Decoder& d) {
  const Type type = d.TakeType();
  const FloatMode test{.type = d.TakeType(), .flush = d.Take("ftz")};
  return Lanewise<3>(
      d, type,
      [=](uint64_t a, uint64_t b, uint64_t c) {
        return (test.type.is_float() ? test.Read(c) >= 0 : !test.type.Less(c, 0)) ? a : b;
      },
      Flow::Bitwise(2));
}

}  // namespace

std::span<const Opcode> CompareOpcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"setp", DefineSetp}, {"set", DefineSet}, {"selp", DefineSelp}, {"slct", DefineSlct}};
  return kOpcodes;
}

}  // namespace warptune::emulator
