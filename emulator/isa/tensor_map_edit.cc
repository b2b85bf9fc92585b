// Tensor maps that a kernel makes or changes itself. A map may break any rule while it is being
// edited, so it is checked only when a copy uses it.
#include "emulator/isa/tensor_map_edit.h"

#include <cstring>

#include "emulator/isa/instruction_set.h"
#include "emulator/machine/grid.h"
#include "emulator/machine/memory_access.h"
#include "emulator/machine/tensor_map.h"

namespace warptune::emulator {
namespace {

Place LocateMap(Warp& w, int lane, Address address, Space space, bool writes) {
  return Resolve(w, lane, w.Evaluate(address, lane),
                 {space, TensorMap::kBytes, TensorMap::kAlignment, writes});
}

void TakeMapSize(Decoder& d) {
  if (d.Immediate() != TensorMap::kBytes) d.Reject("a tensor map has 128 bytes");
}

// Sets one field. Those of a dimension take its number.
using MapEdit = void (*)(TensorMap& map, size_t axis, uint64_t value);

MapEdit TakeDimensionField(Decoder& d) {
  if (d.Take("box_dim")) return [](auto& m, auto i, auto v) { m.box[i] = TensorMap::Narrow(v); };
  if (d.Take("global_dim")) return [](auto& m, auto i, auto v) { m.sizes[i] = v; };
  if (d.Take("element_stride")) {
    return [](auto& m, auto i, auto v) { m.steps[i] = TensorMap::Narrow(v); };
  }
  if (!d.Take("global_stride")) return nullptr;
  // Before CUDA 12.5, ptxas took a stride in units of 16 bytes, and compilers oblige it.
  if (d.linker().syntax().version < 85) {
    return [](auto& m, auto i, auto v) { m.stride_bytes[(i + 1) % TensorMap::kMaxRank] = v * 16; };
  }
  return [](auto& m, auto i, auto v) { m.stride_bytes[(i + 1) % TensorMap::kMaxRank] = v; };
}

MapEdit TakeWholeField(Decoder& d) {
  constexpr MapEdit kEdits[] = {
      [](auto& m, auto, auto v) { m.address = v; },
      [](auto& m, auto, auto v) { m.rank = TensorMap::Narrow(v + 1); },
      [](auto& m, auto, auto v) { m.element = TensorMap::Narrow(v); },
      [](auto& m, auto, auto v) { m.interleave = TensorMap::Narrow(v); },
      [](auto& m, auto, auto v) { m.swizzle = TensorMap::Narrow(v); },
      [](auto& m, auto, auto v) { m.fill = TensorMap::Narrow(v); },
  };
  return kEdits[d.Choose(
      {"global_address", "rank", "elemtype", "interleave_layout", "swizzle_mode", "fill_mode"})];
}

Action DefineMapReplace(Decoder& d) {
  d.Expect("tile");
  d.Expect("b1024");
  const Type type = d.TakeType();
  const Space space = d.TakeSpace();
  const Address address = d.Memory();
  MapEdit edit = TakeDimensionField(d);
  const uint64_t axis = edit != nullptr ? d.Immediate() : 0;
  if (axis >= TensorMap::kMaxRank) d.Reject("a tensor has at most 5 dimensions");
  if (edit == nullptr) edit = TakeWholeField(d);
  const Slot value = d.Source(type);
  return [=](Warp& w) {
    for (const int lane : w.lanes()) {
      const Place place = LocateMap(w, lane, address, space, true);
      TensorMap map;
      std::memcpy(&map, place.data, sizeof map);
      edit(map, axis, type.Extend(w[value][lane]));
      if (place.block != nullptr) {
        const Attempt attempt = w.Attempting(lane, Access::kPlain);
        if (TrackRead(w, place, sizeof map, attempt)) {
          RequireWritten(w, lane, place, sizeof map, "the rest of this tensor map");
        }
        TrackWrite(w, place, sizeof map, attempt, &map);
      } else {
        ++w.grid().map_edits()[w.Evaluate(address, lane)];
      }
      std::memcpy(place.data, &map, sizeof map);
    }
  };
}

Action DefineMapCopy(Decoder& d) {
  for (const char* modifier : {"tensormap::generic", "sync", "aligned"}) d.Expect(modifier);
  d.TakeOrdering();
  if (d.TakeSpace() != Space::kGlobal || d.TakeSpace() != Space::kShared) {
    d.Reject("it copies from shared to global memory");
  }
  const Address to = d.Memory(), from = d.Memory();
  TakeMapSize(d);
  return [=](Warp& w) {
    if (!w.Converge()) return;
    const int lane = w.first_lane();
    const Place source = LocateMap(w, lane, from, Space::kShared, false);
    if (TrackRead(w, source, TensorMap::kBytes, w.Attempting(lane, Access::kPlain))) {
      RequireWritten(w, lane, source, TensorMap::kBytes, kStoredToGlobalMemory);
    }
    std::memcpy(LocateMap(w, lane, to, Space::kGlobal, true).data, source.data, TensorMap::kBytes);
    ++w.grid().map_edits()[w.Evaluate(to, lane)];
    w.Tick();  // The warp made this read as one.
  };
}

Action DefineTensorMap(Decoder& d) {
  d.RequireHopper();
  return d.Choose({"replace", "cp_fenceproxy"}) == 0 ? DefineMapReplace(d) : DefineMapCopy(d);
}

}  // namespace

// A multiprocessor caches tensor maps, and only the acquiring fence makes it fetch one again.
Action DefineTensorMapFence(Decoder& decoder) {
  if (!decoder.has_operand()) return [](Warp&) {};
  const Address address = decoder.Memory();
  TakeMapSize(decoder);
  return [=](Warp& w) {
    for (const int lane : w.lanes()) {
      const auto edited = w.grid().map_edits().find(w.Evaluate(address, lane));
      if (edited != w.grid().map_edits().end()) {
        w.block().acquired_map_edits()[edited->first] = edited->second;
      }
    }
  };
}

std::span<const Opcode> TensorMapOpcodes() {
  static constexpr Opcode kOpcodes[] = {{"tensormap", DefineTensorMap}};
  return kOpcodes;
}

}  // namespace warptune::emulator
