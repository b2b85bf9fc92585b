// Instructions in which the lanes of a member mask exchange values.
#include "emulator/isa/collective.h"

#include "emulator/isa/instruction_set.h"
#include "emulator/isa/reduction.h"
#include "emulator/machine/warp.h"

namespace warptune::emulator {
namespace {

using Offers = std::array<Offer, kWarpSize>;

struct Share {
  uint64_t value = 0;
  bool flag = false;
  int from = -1;  // The lane whose value it is, if it is one lane's.
};

// What a lane receives, given what its whole group offered.
using Exchange = std::function<Share(const Offers& offers, uint32_t group, int lane)>;

struct CollectiveOperands {
  std::pair<Slot, Slot> results{kSinkSlot, kSinkSlot};
  Slot a = kSinkSlot, b = kSinkSlot, c = kSinkSlot;
  bool negates_a = false;
  bool monotonic = false;  // No bit of the result both rises and falls as more lanes offer a one.
};

// Gives the results of `lanes` their unwritten bits. The registers of lanes that have waited are as
// they were when those made their offers.
void ExchangeUnwritten(Warp& w, const Exchange& exchange, bool monotonic, uint32_t group,
                       uint32_t lanes) {
  std::array<Unwritten, kWarpSize> offered{};
  Unwritten any{};
  Offers lowest = w.offers(), highest = w.offers();
  for (const int lane : SetBits(group | lanes)) {
    offered[lane] = w.unwritten().Get(w.offers()[lane].source, lane);
    any = any | offered[lane];
    lowest[lane].a &= ~offered[lane].bits;
    highest[lane].a |= offered[lane].bits;
  }
  for (const int lane : SetBits(lanes)) {
    Unwritten value = any.Whole(), flag = value;
    if (any && monotonic) {
      const Share low = exchange(lowest, group, lane), high = exchange(highest, group, lane);
      value = (low.from >= 0 ? offered[low.from] : any).With(low.value ^ high.value);
      flag = {};
    }
    w.unwritten().Set(w.offers()[lane].result, lane, value);
    w.unwritten().Set(w.offers()[lane].flag, lane, flag);
  }
}

// The member mask is always the last operand.
Action Collective(Decoder& d, const CollectiveOperands& operands, const Exchange& exchange) {
  d.Expect("sync");
  const Slot members = d.Control();
  d.Follow(Flow::Own());
  return [=](Warp& w) {
    Offers& offers = w.offers();
    for (const int lane : w.lanes()) {
      offers[lane] = {static_cast<uint32_t>(w[members][lane]),
                      w[operands.a][lane] ^ operands.negates_a,
                      w[operands.b][lane],
                      w[operands.c][lane],
                      operands.results.first,
                      operands.results.second,
                      operands.a};
      if ((offers[lane].members >> lane & 1) == 0) {
        w.Report(lane, Status::kIllegalInstruction,
                 Format("illegal instruction: lane %d is not in its own member mask %#x", lane,
                        offers[lane].members));
      }
    }
    const uint32_t present = w.Present();
    for (uint32_t pending = w.active(); pending != 0;) {
      const uint32_t mask = offers[*SetBits(pending)].members;
      const uint32_t group = mask & w.live();
      uint32_t alike = 0;
      for (const int lane : SetBits(present))
        alike |= uint32_t{offers[lane].members == mask} << lane;
      pending &= ~alike;
      if ((group & ~present) != 0) {
        w.Gather(alike & w.active());
        continue;
      }
      if (w.unwritten().in_use()) ExchangeUnwritten(w, exchange, operands.monotonic, group, alike);
      for (const int lane : SetBits(alike)) {
        const Share share = exchange(offers, group, lane);
        w[offers[lane].result][lane] = share.value;
        w[offers[lane].flag][lane] = share.flag;
      }
      w.Dismiss(alike);
    }
  };
}

Action DefineShuffle(Decoder& d) {
  enum Mode { kUp, kDown, kButterfly, kIndex };
  const int mode = d.Choose({"up", "down", "bfly", "idx"});
  const Type type = d.TakeType();
  return Collective(d,
                    {.results = d.ResultAndFlag(),
                     .a = d.Source(type),
                     .b = d.Control(),
                     .c = d.Control(),
                     .monotonic = true},
                    [=](const Offers& offers, uint32_t group, int lane) {
                      const int b = offers[lane].b & 31;
                      const int segment = offers[lane].c >> 8 & 31;
                      const int limit = (lane & segment) | (offers[lane].c & 31 & ~segment);
                      const int from = mode == kUp          ? lane - b
                                       : mode == kDown      ? lane + b
                                       : mode == kButterfly ? lane ^ b
                                                            : (lane & segment) | (b & ~segment);
                      if (mode == kUp ? from < limit : from > limit)
                        return Share{offers[lane].a, false, lane};
                      // Reading a lane outside the group is legal, as long as the value goes
                      // unused.
                      return Share{(group >> from & 1) != 0 ? offers[from].a : kUndefinedValue,
                                   true, from};
                    });
}

Action DefineVote(Decoder& d) {
  enum Mode { kAll, kAny, kUniform, kBallot };
  const int mode = d.Choose({"all", "any", "uni", "ballot"});
  d.TakeType();
  const Slot result = d.Result();
  const Predicate vote = d.Condition();
  return Collective(d,
                    {.results = {result, kSinkSlot},
                     .a = vote.slot,
                     .negates_a = vote.negated,
                     .monotonic = mode != kUniform},
                    [=](const Offers& offers, uint32_t group, int) {
                      uint32_t ayes = 0;
                      for (const int lane : SetBits(group)) ayes |= (offers[lane].a & 1) << lane;
                      const uint32_t answers[] = {ayes == group, ayes != 0,
                                                  ayes == group || ayes == 0, ayes};
                      return Share{answers[mode]};
                    });
}

Action DefineMatch(Decoder& d) {
  const bool all = d.Choose({"any", "all"}) == 1;
  const Type type = d.TakeType();
  return Collective(
      d, {d.ResultAndFlag(), d.Source()}, [=](const Offers& offers, uint32_t group, int lane) {
        uint32_t same = 0;
        for (const int other : SetBits(group)) {
          same |= uint32_t{type.Extend(offers[other].a ^ offers[lane].a) == 0} << other;
        }
        return Share{all && same != group ? 0 : same, same == group};
      });
}

Action DefineRedux(Decoder& d) {
  const Reduction reduce{Reduction::TakeOperator(d), d.TakeType()};
  return Collective(d, {d.ResultAndFlag(), d.Source()},
                    [=](const Offers& offers, uint32_t group, int) {
                      uint64_t total = offers[*SetBits(group)].a;
                      for (const int lane : SetBits(group & (group - 1))) {
                        total = reduce(total, offers[lane].a);
                      }
                      return Share{total};
                    });
}

Action DefineElect(Decoder& d) {
  d.RequireHopper();
  return Collective(d, {d.ResultAndFlag()}, [](const Offers&, uint32_t group, int lane) {
    const int leader = *SetBits(group);
    return Share{static_cast<uint64_t>(leader), lane == leader};
  });
}

Action DefineActiveMask(Decoder& d) {
  d.TakeType();
  const Slot result = d.Result();
  return [=](Warp& w) {
    for (const int lane : w.lanes()) w[result][lane] = w.active();
  };
}

}  // namespace

Action DefineWarpSync(Decoder& decoder) {
  return Collective(decoder, {}, [](const Offers&, uint32_t, int) { return Share(); });
}

std::span<const Opcode> CollectiveOpcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"shfl", DefineShuffle}, {"vote", DefineVote},   {"match", DefineMatch},
      {"redux", DefineRedux},  {"elect", DefineElect}, {"activemask", DefineActiveMask},
  };
  return kOpcodes;
}

}  // namespace warptune::emulator
