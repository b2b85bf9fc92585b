// The copies of the Tensor Memory Accelerator. Each is checked when it is issued, and takes
// effect when someone has to wait for it.
#include "emulator/isa/bulk_copy.h"

#include <cstring>

#include "emulator/isa/bulk_plan.h"
#include "emulator/isa/reduction.h"
#include "emulator/machine/grid.h"

namespace warptune::emulator {
namespace {

// The two ends of a bulk copy. One is in shared memory, and is the destination of a load.
struct BulkOperands {
  Address shared, other;
  Space other_space = Space::kGlobal;
  std::vector<Slot> coordinates;  // Empty unless `other` is a tensor map.
  Slot bytes = kSinkSlot;

  void TakeOther(Decoder& d, size_t rank) {
    other = d.Memory(&coordinates);
    if (coordinates.size() != rank) d.Reject(Format("it needs %zu coordinates", rank));
  }

  BulkPlan Plan(Warp& w, int lane, bool loads) const {
    const uint64_t here = w.Evaluate(shared, lane), there = w.Evaluate(other, lane);
    if (!coordinates.empty()) return PlanTensorCopy(w, lane, here, there, coordinates, loads);
    const uint32_t size = w[bytes][lane];
    const Place place = Resolve(w, lane, there, {other_space, size, BulkPlan::kChunkBytes, !loads});
    BulkPlan plan = PlanLinearCopy(w, lane, here, place, size, loads);
    // Nothing tells the source's block when this read ends, so only its start is checked.
    if (place.block != nullptr &&
        TrackRead(w, place, size, w.Attempting(lane, Access::kAsyncProxy))) {
      plan.unwritten_source = place;
    }
    return plan;
  }
};

void RoundToTf32(uint8_t* data, uint32_t bytes) {
  for (uint32_t at = 0; at < bytes; at += sizeof(float)) {
    float value = 0;
    std::memcpy(&value, data + at, sizeof value);
    const uint32_t bits = EncodeFloat(value, kTf32);
    std::memcpy(data + at, &bits, sizeof bits);
  }
}

void IssueBulkLoad(Warp& w, int lane, const BulkPlan& plan, Block& block, Mbarrier& barrier) {
  Attempt attempt = w.Attempting(lane, Access::kAsyncProxy);
  attempt.access.agent = barrier.agent();
  attempt.access.tick = Access::kInFlight;
  for (const BulkPlan::Chunk& chunk : plan.chunks) {
    TrackWrite(w, plan.Locate(chunk, block), BulkPlan::kChunkBytes, attempt);
  }
  if (plan.unwritten_source) {
    CopyUnwritten(w, lane, plan.Locate(plan.chunks[0], block), *plan.unwritten_source,
                  plan.chunks.size() * BulkPlan::kChunkBytes);
  }
  const auto land = [plan, &block, &barrier, access = attempt.access]() mutable {
    access.tick = barrier.tick();
    for (const BulkPlan::Chunk& chunk : plan.chunks) {
      uint8_t* data = &block.shared()[chunk.offset];
      std::copy_n(chunk.other, chunk.bytes, data);
      if (plan.type == kTf32) RoundToTf32(data, chunk.bytes);
      for (uint32_t at = chunk.bytes; at < BulkPlan::kChunkBytes; at += plan.type.bytes()) {
        std::memcpy(data + at, &plan.fill, plan.type.bytes());
      }
      block.races().Overwrite(chunk.offset, BulkPlan::kChunkBytes, access);
    }
    barrier.CompleteBytes(plan.chunks.size() * BulkPlan::kChunkBytes);
  };
  block.cluster().deliveries().push_back({&block, &barrier, land, w.pc()});
}

Action DefineBulkLoad(Decoder& d, size_t rank, Space source) {
  d.Expect("mbarrier::complete_tx::bytes");
  const bool multicast = d.Take("multicast::cluster");
  BulkOperands operands{.shared = d.Memory(), .other_space = source};
  operands.TakeOther(d, rank);
  if (rank == 0) operands.bytes = d.Source();
  const Address barrier = d.Memory();
  const Slot ranks = multicast ? d.Source() : kSinkSlot;
  return [=](Warp& w) {
    for (const int lane : w.lanes()) {
      const BulkPlan plan = operands.Plan(w, lane, true);
      const Place signal =
          Resolve(w, lane, w.Evaluate(barrier, lane), {Space::kShared, 8, 8, true});
      if (!multicast && signal.block != plan.shared.block) {
        w.Report(lane, Status::kIllegalInstruction,
                 "illegal instruction: the mbarrier is not in the block that receives the copy");
      }
      const uint32_t mask = multicast ? w[ranks][lane] & 0xffff : 1U << signal.block->rank();
      for (const int target : SetBits(mask)) {
        const Place there = InBlock(w, lane, signal, target);
        IssueBulkLoad(w, lane, plan, *there.block, FindMbarrier(w, lane, there));
      }
    }
  };
}

// `source` holds the plan's chunks, end to end.
void LandBulkStore(const BulkPlan& plan, const std::vector<uint8_t>& source,
                   std::optional<Reduction::Operator> op) {
  const int size = plan.type.bytes();
  for (size_t i = 0; i < plan.chunks.size(); ++i) {
    const BulkPlan::Chunk& chunk = plan.chunks[i];
    const uint8_t* data = &source[i * BulkPlan::kChunkBytes];
    if (!op) std::copy_n(data, chunk.bytes, chunk.other);
    for (uint32_t at = 0; op && at < chunk.bytes; at += size) {
      uint64_t old = 0, value = 0;
      std::memcpy(&old, chunk.other + at, size);
      std::memcpy(&value, data + at, size);
      value = Reduction{*op, plan.type}(old, value);
      std::memcpy(chunk.other + at, &value, size);
    }
  }
}

Action DefineBulkStore(Decoder& d, size_t rank, bool reduces) {
  d.Expect("bulk_group");
  std::optional<Reduction::Operator> op;
  if (reduces) op = Reduction::TakeOperator(d);
  const Type type = reduces && rank == 0 ? d.TakeType() : Type();
  BulkOperands operands;
  operands.TakeOther(d, rank);
  operands.shared = d.Memory();
  if (rank == 0) operands.bytes = d.Source();
  return [=](Warp& w) {
    for (const int lane : w.lanes()) {
      BulkPlan plan = operands.Plan(w, lane, false);
      if (rank == 0) plan.type = type;
      AsyncQueue& queue = w.Queue(w.thread(lane).bulk_stores);
      Attempt attempt = w.Attempting(lane, Access::kAsyncProxy);
      attempt.access.agent = queue.agent();
      attempt.access.tick = queue.groups().issued() + 1;
      // The source cannot change before the wait without a finding, so it may be read now.
      std::vector<uint8_t> source;
      for (const BulkPlan::Chunk& chunk : plan.chunks) {
        const Place place = plan.Locate(chunk, *plan.shared.block);
        if (chunk.bytes != 0 && TrackRead(w, place, chunk.bytes, attempt)) {
          RequireWritten(w, lane, place, chunk.bytes, kStoredToGlobalMemory);
        }
        source.insert(source.end(), place.data, place.data + BulkPlan::kChunkBytes);
      }
      queue.Push([plan = std::move(plan), source = std::move(source), op] {
        LandBulkStore(plan, source, op);
      });
    }
  };
}

// With .read, the source is free again, and the destination is still unwritten.
Action DefineBulkWait(Decoder& d) {
  const bool only_reads = d.Take("read");
  const uint64_t pending = d.Immediate();
  return [=](Warp& w) {
    for (const int lane : w.lanes()) {
      AsyncQueue* queue = w.thread(lane).bulk_stores.get();
      if (queue == nullptr) continue;
      const uint32_t through = queue->groups().Through(pending);
      if (only_reads) {
        w.known().Raise(queue->agent(), through);
      } else {
        queue->Wait(through, w.known());
      }
    }
    w.grid().NoteChange();
  };
}

// There is no cache to warm.
Action DefineBulkPrefetch(Decoder& d, size_t rank) {
  d.Ignore({"L2", "global"});
  BulkOperands().TakeOther(d, rank);
  if (rank == 0) d.Source();
  return [](Warp&) {};
}

}  // namespace

Action DefineBulkCopy(Decoder& decoder) {
  decoder.RequireHopper();
  if (decoder.Take("wait_group")) return DefineBulkWait(decoder);
  if (decoder.Take("commit_group")) {
    return [](Warp& w) {
      for (const int lane : w.lanes()) {
        if (w.thread(lane).bulk_stores) w.thread(lane).bulk_stores->groups().Commit();
      }
    };
  }
  decoder.IgnoreCacheHints();
  decoder.Ignore({"tile"});
  const size_t rank =
      decoder.Take("tensor") ? 1 + decoder.Choose({"1d", "2d", "3d", "4d", "5d"}) : 0;
  if (decoder.Take("prefetch")) return DefineBulkPrefetch(decoder, rank);
  const Space destination = decoder.TakeSpace();
  const Space source = decoder.TakeSpace();
  return destination == Space::kShared ? DefineBulkLoad(decoder, rank, source)
                                       : DefineBulkStore(decoder, rank, decoder.Take("reduce"));
}

}  // namespace warptune::emulator
