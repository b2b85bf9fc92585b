// Barriers of a block and of a cluster, and the exchange of registers between warpgroups.
#include <numeric>

#include "emulator/isa/collective.h"
#include "emulator/isa/instruction_set.h"
#include "emulator/machine/grid.h"

namespace warptune::emulator {
namespace {

Action DefineClusterBarrier(Decoder& d) {
  d.RequireHopper();
  d.TakeOrdering();
  const bool aligned = d.Take("aligned");
  const bool arrives = d.Choose({"arrive", "wait"}) == 0;
  return [=](Warp& w) {
    if (aligned && !w.Converge()) return;
    if (arrives) {
      w.block().cluster().Arrive(w);
    } else if (!w.block().cluster().TryPass(w)) {
      w.Retry("for the cluster's barrier");
    }
  };
}

// The hardware counts whole warps, so a warp arrives when its last live lane does.
void ArriveAtBarrier(Warp& w, NamedBarrier::Reduction reduction, bool waits) {
  const Offer& offer = w.offers()[w.first_lane()];
  const uint32_t id = offer.a, threads = offer.b;
  if (id >= Block::kBarriers || threads % kWarpSize != 0) {
    w.Report(w.first_lane(), Status::kIllegalInstruction,
             Format("illegal instruction: barrier %u for %u threads", id, threads));
  }
  NamedBarrier& barrier = w.block().barrier(id);
  barrier.expected_warps = threads / kWarpSize;
  barrier.reduction = reduction;
  ++barrier.arrived_warps;
  for (const int lane : SetBits(w.live())) {
    ++barrier.voters;
    barrier.votes += w.offers()[lane].c;
  }
  w.Publish(barrier.arrivals);
  if (waits) {
    barrier.waiting.push_back(&w);
    w.Suspend(Format("for barrier %u", id));
  }
  w.block().TryRelease(barrier);
}

Action DefineBarrier(Decoder& d) {
  if (d.Take("warp")) return DefineWarpSync(d);
  if (d.Take("cluster")) return DefineClusterBarrier(d);
  d.Ignore({"cta", "aligned"});
  enum Mode { kSync, kArrive, kReduce };
  const int mode = d.Choose({"sync", "arrive", "red"});
  auto reduction = NamedBarrier::kNone;
  Slot result = kSinkSlot;
  if (mode == kReduce) {
    reduction = static_cast<NamedBarrier::Reduction>(1 + d.Choose({"popc", "and", "or"}));
    d.TakeType();
    result = d.Result();
  }
  const Slot id = d.Source();
  const Slot threads =
      d.operands_left() > (mode == kReduce ? 1 : 0) ? d.Source() : d.linker().zero();
  const Predicate vote = mode == kReduce ? d.Condition() : Predicate();
  return [=](Warp& w) {
    for (const int lane : w.lanes()) {
      w.offers()[lane] = {kAllLanes, w[id][lane], w[threads][lane], w.Test(vote, lane), result};
    }
    if (w.Present() != w.live()) return w.Gather(w.active());
    w.Dismiss(w.live());
    ArriveAtBarrier(w, reduction, mode != kArrive);
  };
}

// A warp that asks for more than its block's pool has left waits, on hardware for ever. The size
// of the pool is known only from a cubin. Without one, it is the whole register file.
Action DefineSetMaxNreg(Decoder& d) {
  constexpr int kRegisterFileRows = 65536 / kWarpSize;
  d.RequireHopper();
  d.Ignore({"sync", "aligned", "u32"});
  const bool grows = d.Choose({"dec", "inc"}) == 1;
  const int wanted = d.Immediate();
  if (wanted < 24 || wanted > 256 || wanted % 8 != 0) {
    d.Reject("the count must be a multiple of 8 from 24 to 256");
  }
  return [=](Warp& w) {
    if (!w.Converge()) return;
    const int initial = RoundUp(w.program().kernel().registers_per_thread, 8);
    std::vector<int>& shares = w.block().register_shares();
    shares.resize(w.block().warps().size(), initial);
    const int pool = initial != 0 ? initial * shares.size() : kRegisterFileRows;
    const int available = pool - std::reduce(shares.begin(), shares.end()) + shares[w.index()];
    if (grows && wanted > available) {
      return w.Retry(Format("for %d registers a thread, of which %d are free", wanted, available));
    }
    shares[w.index()] = wanted;
    w.grid().NoteChange();
  };
}

}  // namespace

std::span<const Opcode> BarrierOpcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"bar", DefineBarrier}, {"barrier", DefineBarrier}, {"setmaxnreg", DefineSetMaxNreg}};
  return kOpcodes;
}

}  // namespace warptune::emulator
