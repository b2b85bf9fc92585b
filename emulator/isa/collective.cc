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
};

// What a lane receives, given what its whole group offered.
using Exchange = std::function<Share(const Offers& offers, uint32_t group, int lane)>;

struct CollectiveOperands {
  std::pair<Slot, Slot> results{kSinkSlot, kSinkSlot};
  Slot a = kSinkSlot, b = kSinkSlot, c = kSinkSlot;
  bool negates_a = false;
};

// The member mask is always the last operand.
Action Collective(Decoder& d, const CollectiveOperands& operands, const Exchange& exchange) {
  d.Expect("sync");
  const Slot members = d.Source();
  return [=](Warp& w) {
    Offers& offers = w.offers();
    for (const int lane : w.lanes()) {
      offers[lane] = {static_cast<uint32_t>(w[members][lane]),
                      w[operands.a][lane] ^ operands.negates_a,
                      w[operands.b][lane],
                      w[operands.c][lane],
                      operands.results.first,
                      operands.results.second};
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
  return Collective(d, {d.ResultAndFlag(), d.Source(type), d.Source(), d.Source()},
                    [=](const Offers& offers, uint32_t group, int lane) {
                      const int b = offers[lane].b & 31;
                      const int segment = offers[lane].c >> 8 & 31;
                      const int limit = (lane & segment) | (offers[lane].c & 31 & ~segment);
                      const int from = mode == kUp          ? lane - b
                                       : mode == kDown      ? lane + b
                                       : mode == kButterfly ? lane ^ b
                                                            : (lane & segment) | (b & ~segment);
                      if (mode == kUp ? from < limit : from > limit)
                        return Share{offers[lane].a, false};
                      // Reading a lane outside the group is legal, as long as the value goes
                      // unused.
                      return Share{(group >> from & 1) != 0 ? offers[from].a : kUndefinedValue,
                                   true};
                    });
}

Action DefineVote(Decoder& d) {
  const int mode = d.Choose({"all", "any", "uni", "ballot"});
  d.TakeType();
  const Slot result = d.Result();
  const Predicate vote = d.Condition();
  return Collective(d, {.results = {result, kSinkSlot}, .a = vote.slot, .negates_a = vote.negated},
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
