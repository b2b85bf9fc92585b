// Loads, stores, atomics and fences. Memory is sequentially consistent, so orderings and scopes
// matter only to the race detector.
#include <array>
#include <cstring>

#include "emulator/isa/instruction_set.h"
#include "emulator/isa/lanewise.h"
#include "emulator/isa/reduction.h"
#include "emulator/isa/tensor_map_edit.h"
#include "emulator/machine/grid.h"
#include "emulator/machine/memory_access.h"

namespace warptune::emulator {
namespace {

constexpr size_t kMaxVectorBytes = 8 * sizeof(uint64_t);

template <typename T>
T ReadAs(const uint8_t* data, int index) {
  T value;
  std::memcpy(&value, data + index * sizeof value, sizeof value);
  return value;
}

// The modifiers that ld, st, atom and red share.
struct Transfer {
  Transfer(Decoder& d, bool writes)
      : releases(d.Has("release") || d.Has("acq_rel")),
        kind(d.TakeOrdering() ? Access::kStrong : Access::kPlain),
        type(d.TakeType()),
        count(1 << (1 + d.TakeOneOf({"v2", "v4", "v8"}))) {
    if (type.bytes() == 0) d.Reject("a predicate has no place in memory");
    d.IgnoreCacheHints();
    const uint64_t bytes = count * type.bytes();
    reference = {d.TakeSpace(), bytes, bytes, writes};
  }

  // Each size has a case of its own, because a copy of constant size is one machine instruction.
  uint64_t Read(const uint8_t* data, int index) const {
    switch (type.bytes()) {
      case 1:
        return type.Extend(data[index]);
      case 2:
        return type.Extend(ReadAs<uint16_t>(data, index));
      case 4:
        return type.Extend(ReadAs<uint32_t>(data, index));
      default:
        return ReadAs<uint64_t>(data, index);
    }
  }
  void Write(uint8_t* data, int index, uint64_t value) const {
    std::memcpy(data + index * type.bytes(), &value, type.bytes());
  }

  bool releases;
  Access::Kind kind;
  Type type;
  int count;
  Reference reference;
};

// A flag in shared memory orders other accesses, if its writer fenced or released first.
void AcquireFlag(Warp& w, const Place& place) {
  const auto flag = place.block->flags().find(place.offset);
  if (flag != place.block->flags().end()) w.known().Join(flag->second);
}

void ReleaseFlag(Warp& w, const Place& place, const Transfer& transfer) {
  if (transfer.releases) w.Publish(w.fenced());
  if (!w.fenced().empty()) place.block->flags()[place.offset].Join(w.fenced());
}

Action DefineLoad(Decoder& d) {
  const Transfer transfer(d, false);
  const std::vector<Slot> results = d.Results(transfer.count);
  const Address address = d.Memory();
  return [=](Warp& w) {
    const uint64_t first_address = w.Evaluate(address, w.first_lane());
    bool global = false, shared = false;
    Attempt attempt = w.Attempting(0, transfer.kind);
    const uint16_t first_thread = attempt.access.thread;
    for (const int lane : w.lanes()) {
      const Place place = Resolve(w, lane, w.Evaluate(address, lane), transfer.reference);
      global |= place.global;
      if (place.block != nullptr) {
        shared = true;
        attempt.access.thread = first_thread + lane;
        TrackRead(w, place, transfer.reference.bytes, attempt);
        if (transfer.kind == Access::kStrong) AcquireFlag(w, place);
      }
      for (int i = 0; i < transfer.count; ++i) w[results[i]][lane] = transfer.Read(place.data, i);
    }
    if (transfer.kind == Access::kStrong && (global || shared)) w.Poll(first_address, global);
  };
}

Action DefineStore(Decoder& d) {
  const Transfer transfer(d, true);
  const Address address = d.Memory();
  const std::vector<Slot> values = d.Sources(transfer.count, transfer.type);
  return [=](Warp& w) {
    for (const int lane : w.lanes()) {
      const Place place = Resolve(w, lane, w.Evaluate(address, lane), transfer.reference);
      std::array<uint8_t, kMaxVectorBytes> staged;
      uint8_t* data = place.block != nullptr ? staged.data() : place.data;
      for (int i = 0; i < transfer.count; ++i) transfer.Write(data, i, w[values[i]][lane]);
      if (place.block != nullptr) {
        TrackWrite(w, place, transfer.reference.bytes, w.Attempting(lane, transfer.kind), data);
        std::memcpy(place.data, data, transfer.reference.bytes);
        if (transfer.kind == Access::kStrong) ReleaseFlag(w, place, transfer);
      }
      if (place.global || place.block != nullptr) w.grid().NoteChange();
    }
  };
}

Action DefineAtomic(Decoder& d) {
  const bool compares = d.Take("cas");
  const Reduction::Operator op = compares ? Reduction::kExchange : Reduction::TakeOperator(d);
  const Transfer transfer(d, true);
  const Reduction reduce{op, transfer.type};
  const bool returns = d.mnemonic() == "atom";
  const std::vector<Slot> results =
      returns ? d.Results(transfer.count) : std::vector<Slot>(transfer.count, kSinkSlot);
  const Address address = d.Memory();
  const Slot expected = compares ? d.Source(transfer.type) : kSinkSlot;
  const std::vector<Slot> values = d.Sources(transfer.count, transfer.type);
  return [=](Warp& w) {
    const uint64_t first_address = w.Evaluate(address, w.first_lane());
    const Type type = transfer.type;
    bool changed = false;
    Place place;
    for (const int lane : w.lanes()) {
      place = Resolve(w, lane, w.Evaluate(address, lane), transfer.reference);
      if (place.block != nullptr) {
        const Attempt attempt = w.Attempting(lane, Access::kStrong);
        if (compares || op != Reduction::kExchange) {
          TrackRead(w, place, transfer.reference.bytes, attempt);
        }
        TrackWrite(w, place, transfer.reference.bytes, attempt);
        AcquireFlag(w, place);
        ReleaseFlag(w, place, transfer);
      }
      for (int i = 0; i < transfer.count; ++i) {
        const uint64_t old = transfer.Read(place.data, i);
        uint64_t value = w[values[i]][lane];
        if (compares && old != type.Extend(w[expected][lane])) {
          value = old;
        } else if (type == kF32 && place.global) {
          // The adder in the L2 cache flushes subnormals. Shared memory's does not.
          value =
              FlushSubnormal(reduce(FlushSubnormal(old, type), FlushSubnormal(value, type)), type);
        } else {
          value = reduce(old, value);
        }
        changed |= type.Extend(value) != old;
        transfer.Write(place.data, i, value);
        w[results[i]][lane] = old;
      }
    }
    if (changed) {
      w.grid().NoteChange();
    } else if (returns) {
      w.Poll(first_address, place.global);
    }
  };
}

Action DefineFence(Decoder& d) {
  d.TakeOrdering();
  d.Ignore({"gl", "mbarrier_init", "sync_restrict::shared::cta", "sync_restrict::shared::cluster"});
  if (!d.Take("proxy")) return [](Warp& w) { w.Publish(w.fenced()); };
  d.RequireHopper();
  if (d.Take("tensormap::generic")) return DefineTensorMapFence(d);
  d.Expect("async");
  const bool covers_shared = d.TakeSpace() != Space::kGlobal;
  return [=](Warp& w) {
    if (covers_shared) w.known().FenceProxy();
    w.Tick();
  };
}

// There is no cache to warm, and a prefetch cannot fault.
Action DefinePrefetch(Decoder& d) {
  d.TakeSpace();
  d.Ignore({"L1", "L2", "tensormap"});
  d.IgnoreCacheHints();
  d.Memory();
  return [](Warp&) {};
}

Action DefineCreatePolicy(Decoder& d) {
  d.Expect("fractional");
  d.IgnoreCacheHints();
  d.TakeType();
  const Slot result = d.Result();
  if (d.has_operand()) d.Source(kF32);
  return [=](Warp& w) {
    for (const int lane : w.lanes()) w[result][lane] = 0;
  };
}

}  // namespace

std::span<const Opcode> MemoryOpcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"ld", DefineLoad},
      {"ldu", DefineLoad},
      {"st", DefineStore},
      {"atom", DefineAtomic},
      {"red", DefineAtomic},
      {"fence", DefineFence},
      {"membar", DefineFence},
      {"prefetch", DefinePrefetch},
      {"prefetchu", DefinePrefetch},
      {"createpolicy", DefineCreatePolicy},
  };
  return kOpcodes;
}

}  // namespace warptune::emulator
