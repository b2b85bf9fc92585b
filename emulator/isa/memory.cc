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
        type(d.Has("b128") ? Type() : d.TakeType()),
        count(d.Take("b128") ? 2 : 1 << (1 + d.TakeOneOf({"v2", "v4", "v8"}))) {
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

  Unwritten ReadUnwritten(Warp& w, int lane, const Place& place, int index) const {
    const Unwritten value = LoadUnwritten(w, lane, place.After(index * type.bytes()), type.bytes());
    return value.With(type.Extend(value.bits));
  }
  void WriteUnwritten(Warp& w, int lane, const Place& place, int index, Unwritten value) const {
    StoreUnwritten(w, lane, place.After(index * type.bytes()), type.bytes(), value);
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
      bool following = place.local && w.thread(lane).unwritten.in_use();
      if (place.block != nullptr) {
        shared = true;
        attempt.access.thread = first_thread + lane;
        following = TrackRead(w, place, transfer.reference.bytes, attempt);
        if (transfer.kind == Access::kStrong) AcquireFlag(w, place);
      }
      for (int i = 0; i < transfer.count; ++i) w[results[i]][lane] = transfer.Read(place.data, i);
      for (int i = 0; following && i < transfer.count; ++i) {
        w.unwritten().Set(results[i], lane, transfer.ReadUnwritten(w, lane, place, i));
      }
    }
    if (transfer.kind == Access::kStrong && (global || shared)) w.Poll(first_address, global);
  };
}

Action DefineStore(Decoder& d) {
  const Transfer transfer(d, true);
  const Address address = d.Memory();
  const std::vector<Slot> values = d.Sources(transfer.count, transfer.type);
  d.Follow(Flow::Own());
  return [=](Warp& w) {
    const bool following = w.unwritten().in_use();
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
      for (int i = 0; following && i < transfer.count; ++i) {
        transfer.WriteUnwritten(w, lane, place, i, w.unwritten().Get(values[i], lane));
      }
      if (place.global || place.block != nullptr) w.grid().NoteChange();
    }
  };
}

class Atomic {
 public:
  explicit Atomic(Decoder& d)
      : compares_(d.Take("cas")),
        op_(compares_ ? Reduction::kExchange : Reduction::TakeOperator(d)),
        transfer_(d, true),
        returns_(d.mnemonic() == "atom"),
        results_(returns_ ? d.Results(transfer_.count)
                          : std::vector<Slot>(transfer_.count, kSinkSlot)),
        address_(d.Memory()),
        expected_(compares_ ? d.Sources(transfer_.count, transfer_.type) : std::vector<Slot>()),
        values_(d.Sources(transfer_.count, transfer_.type)) {
    d.Follow(Flow::Own());
  }

  void operator()(Warp& w) const {
    const uint64_t first_address = w.Evaluate(address_, w.first_lane());
    const uint32_t bytes = transfer_.reference.bytes;
    bool changed = false;
    Place place;
    for (const int lane : w.lanes()) {
      place = Resolve(w, lane, w.Evaluate(address_, lane), transfer_.reference);
      const bool shared = place.block != nullptr;
      const bool reads_unwritten =
          shared && TrackRead(w, place, bytes, w.Attempting(lane, Access::kStrong));
      std::vector<Unwritten> stored;
      if (reads_unwritten || w.unwritten().in_use()) stored = FollowUnwritten(w, lane, place);
      if (shared) {
        TrackWrite(w, place, bytes, w.Attempting(lane, Access::kStrong));
        AcquireFlag(w, place);
        ReleaseFlag(w, place, transfer_);
      }
      for (size_t i = 0; i < stored.size(); ++i) {
        transfer_.WriteUnwritten(w, lane, place, i, stored[i]);
      }
      changed |= Update(w, lane, place);
    }
    if (changed) {
      w.grid().NoteChange();
    } else if (returns_) {
      w.Poll(first_address, place.global);
    }
  }

 private:
  // Returns whether memory changed.
  bool Update(Warp& w, int lane, const Place& place) const {
    const Type type = transfer_.type;
    const Reduction reduce{op_, type};
    bool matches = true, changed = false;
    for (size_t i = 0; i < expected_.size(); ++i) {
      matches &= transfer_.Read(place.data, i) == type.Extend(w[expected_[i]][lane]);
    }
    for (int i = 0; i < transfer_.count; ++i) {
      const uint64_t old = transfer_.Read(place.data, i);
      uint64_t value = w[values_[i]][lane];
      if (!matches) {
        value = old;
      } else if (type == kF32 && place.global) {
        // The adder in the L2 cache flushes subnormals. Shared memory's does not.
        value =
            FlushSubnormal(reduce(FlushSubnormal(old, type), FlushSubnormal(value, type)), type);
      } else {
        value = reduce(old, value);
      }
      changed |= type.Extend(value) != old;
      transfer_.Write(place.data, i, value);
      w[results_[i]][lane] = old;
    }
    return changed;
  }

  // Gives the results their unwritten bits, and returns those of what is stored.
  std::vector<Unwritten> FollowUnwritten(Warp& w, int lane, const Place& place) const {
    std::vector<Unwritten> stored;
    for (int i = 0; i < transfer_.count; ++i) {
      const Unwritten old = transfer_.ReadUnwritten(w, lane, place, i);
      Unwritten value = w.unwritten().Get(values_[i], lane);
      if (compares_) value = value | w.unwritten().Get(expected_[i], lane);
      if (op_ == Reduction::kAnd || op_ == Reduction::kOr) {
        // Cooperative groups initialise their barriers in this way, a bit at a time.
        const Reduction reduce{op_, transfer_.type};
        const uint64_t a = transfer_.Read(place.data, i), b = w[values_[i]][lane];
        value = (old | value)
                    .With(reduce(a & ~old.bits, b & ~value.bits) ^
                          reduce(a | old.bits, b | value.bits));
      } else if (compares_ || op_ != Reduction::kExchange) {
        value = (old | value).Whole();
      }
      stored.push_back(value);
      w.unwritten().Set(results_[i], lane, old);
    }
    return stored;
  }

  bool compares_;
  Reduction::Operator op_;
  Transfer transfer_;
  bool returns_;
  std::vector<Slot> results_;
  Address address_;
  std::vector<Slot> expected_, values_;
};

Action DefineAtomic(Decoder& d) { return Atomic(d); }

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

// discard and applypriority, which leave data where it is for as long as they like.
Action DefineCacheAdvice(Decoder& d) {
  Action nothing = DefinePrefetch(d);
  d.Immediate();
  return nothing;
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
      {"discard", DefineCacheAdvice},
      {"applypriority", DefineCacheAdvice},
      {"createpolicy", DefineCreatePolicy},
  };
  return kOpcodes;
}

}  // namespace warptune::emulator
