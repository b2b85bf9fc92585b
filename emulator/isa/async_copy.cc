// cp.async. A copy is checked when it is issued, and takes effect when its thread waits for it.
#include <algorithm>

#include "emulator/isa/bulk_copy.h"
#include "emulator/isa/instruction_set.h"
#include "emulator/machine/grid.h"
#include "emulator/machine/memory_access.h"

namespace warptune::emulator {
namespace {

Action DefineAsyncLoad(Decoder& d) {
  if (d.TakeSpace() != Space::kShared || d.TakeSpace() != Space::kGlobal) {
    d.Reject("it copies from global to shared memory");
  }
  const size_t policies = d.Has("L2::cache_hint");
  d.IgnoreCacheHints();
  const Address to = d.Memory(), from = d.Memory();
  const uint64_t bytes = d.Immediate();
  if (bytes != 4 && bytes != 8 && bytes != 16) d.Reject("it copies 4, 8 or 16 bytes");
  // The last operand is how many bytes to read, or a predicate that says to read none.
  Slot size = d.linker().Constant(bytes);
  Predicate ignored{d.linker().zero()};
  if (d.operands_left() > policies) {
    if (d.NextIsPredicate()) {
      ignored = d.Condition();
    } else {
      size = d.Source();
    }
  }
  return [=](Warp& w) {
    for (const int lane : w.lanes()) {
      const uint32_t read = w.Test(ignored, lane) ? 0 : w[size][lane];
      if (read > bytes) {
        w.Report(
            lane, Status::kIllegalInstruction,
            Format("illegal instruction: a source of %u bytes for a copy of %lu", read, bytes));
      }
      const Place place =
          Resolve(w, lane, w.Evaluate(to, lane), {Space::kShared, bytes, bytes, true});
      const uint8_t* source =
          read == 0
              ? nullptr
              : Resolve(w, lane, w.Evaluate(from, lane), {Space::kGlobal, read, bytes, false}).data;
      AsyncQueue& queue = w.Queue(w.thread(lane).copies);
      Attempt attempt = w.Attempting(lane, Access::kAsyncCopy);
      attempt.access.agent = queue.agent();
      attempt.access.tick = queue.Push([data = place.data, source, read, bytes] {
        std::fill(std::copy_n(source, read, data), data + bytes, 0);
      });
      TrackWrite(w, place, bytes, attempt);
    }
  };
}

Action DefineAsyncWait(Decoder& d, bool all) {
  const uint64_t pending = all ? 0 : d.Immediate();
  return [=](Warp& w) {
    for (const int lane : w.lanes()) {
      AsyncQueue* queue = w.thread(lane).copies.get();
      if (queue == nullptr) continue;
      if (all) queue->groups().Commit();
      queue->Wait(queue->groups().Through(pending), w.known());
    }
  };
}

// Arrives at an mbarrier once the thread's copies so far have landed.
Action DefineAsyncArrive(Decoder& d) {
  d.Expect("arrive");
  d.TakeType();
  const bool counted = d.Take("noinc");
  const Space space = d.TakeSpace();
  const Address address = d.Memory();
  return [=](Warp& w) {
    for (const int lane : w.lanes()) {
      const Place place = Resolve(w, lane, w.Evaluate(address, lane), {space, 8, 8, true});
      Mbarrier& barrier = FindMbarrier(w, lane, place);
      if (!counted) barrier.AddPending(1);
      AsyncQueue& queue = w.Queue(w.thread(lane).copies);
      const auto land = [&queue, &barrier, tick = queue.groups().issued()] {
        queue.Wait(tick, barrier.arrivals());
        barrier.Arrive(1);
      };
      w.block().cluster().deliveries().push_back({place.block, &barrier, land});
    }
  };
}

Action DefineCopy(Decoder& d) {
  d.Expect("async");
  if (d.Take("bulk")) return DefineBulkCopy(d);
  if (d.Take("wait_group")) return DefineAsyncWait(d, false);
  if (d.Take("wait_all")) return DefineAsyncWait(d, true);
  if (d.Take("mbarrier")) return DefineAsyncArrive(d);
  if (!d.Take("commit_group")) return DefineAsyncLoad(d);
  // Groups from before a thread's first copy are empty, and so need no record.
  return [](Warp& w) {
    for (const int lane : w.lanes()) {
      if (w.thread(lane).copies) w.thread(lane).copies->groups().Commit();
    }
  };
}

}  // namespace

std::span<const Opcode> CopyOpcodes() {
  static constexpr Opcode kOpcodes[] = {{"cp", DefineCopy}};
  return kOpcodes;
}

}  // namespace warptune::emulator
