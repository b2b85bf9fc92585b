#include "emulator/isa/bulk_plan.h"

#include <algorithm>
#include <cstring>

#include "emulator/machine/grid.h"
#include "emulator/machine/tensor_map.h"

namespace warptune::emulator {
namespace {

constexpr uint64_t kTileAlignment = 128;

TensorMap FetchTensorMap(Warp& w, int lane, uint64_t address, size_t rank) {
  const Place place =
      Resolve(w, lane, address, {Space::kGeneric, TensorMap::kBytes, TensorMap::kAlignment, false});
  // A by-value parameter that is not __grid_constant__ is copied to local memory.
  if (!place.global && (address & ~(kWindowBytes - 1)) != kParamWindow) {
    w.Report(lane, Status::kIllegalAddress,
             "out-of-bounds read: a tensor map must be in global or constant memory, or be a "
             "__grid_constant__ parameter");
  }
  const auto edited = w.grid().map_edits().find(address);
  if (edited != w.grid().map_edits().end() &&
      w.block().acquired_map_edits()[address] != edited->second) {
    w.Report(lane, Status::kLaunchFailed,
             Format("stale tensor map: the kernel has written the map at %#lx, and this block has "
                    "not acquired it with fence.proxy.tensormap since",
                    address));
  }
  TensorMap map;
  std::memcpy(&map, place.data, sizeof map);
  if (map.rank != rank) {
    w.Report(
        lane, Status::kIllegalInstruction,
        Format("illegal instruction: there is no tensor map of rank %zu at %#lx", rank, address));
  }
  if (const char* rule = map.BrokenRule()) {
    w.Report(lane, Status::kIllegalInstruction,
             Format("illegal instruction: in the tensor map at %#lx, %s", address, rule));
  }
  if (const char* feature = map.MissingFeature()) {
    w.Report(lane, Status::kNotSupported, Format("the emulator cannot run %s", feature));
  }
  const uint32_t row_bytes = map.box[0] * map.type().bytes();
  if (row_bytes < map.swizzle_bytes()) {
    w.Report(lane, Status::kNotSupported,
             Format("the emulator cannot run this copy: the ISA gives no layout for rows of %u "
                    "bytes under a %u-byte swizzle",
                    row_bytes, map.swizzle_bytes()));
  }
  map.steps[0] = 1;  // TMA has no stride within a row.
  return map;
}

}  // namespace

BulkPlan PlanLinearCopy(Warp& warp, int lane, uint64_t shared_address, const Place& other,
                        uint32_t bytes, bool loads) {
  constexpr uint32_t kChunk = BulkPlan::kChunkBytes;
  if (bytes % kChunk != 0) {
    warp.Report(lane, Status::kMisalignedAddress,
                Format("misaligned copy: its %u bytes are not a multiple of 16", bytes));
  }
  BulkPlan plan{Resolve(warp, lane, shared_address, {Space::kShared, bytes, kChunk, loads})};
  for (uint32_t at = 0; at < bytes; at += kChunk) {
    plan.chunks.push_back({plan.shared.offset + at, kChunk, other.data + at});
  }
  return plan;
}

BulkPlan PlanTensorCopy(Warp& warp, int lane, uint64_t shared_address, uint64_t map_address,
                        std::span<const Slot> coordinates, bool loads) {
  constexpr int64_t kChunk = BulkPlan::kChunkBytes;
  const TensorMap map = FetchTensorMap(warp, lane, map_address, coordinates.size());
  std::array<int64_t, TensorMap::kMaxRank> corner{}, counts{};
  uint64_t rows = 1;
  for (int i = 0; i < map.rank; ++i) {
    corner[i] = static_cast<int32_t>(warp[coordinates[i]][lane]);
    counts[i] = (map.box[i] + map.steps[i] - 1) / map.steps[i];
    if (i > 0) rows *= counts[i];
    if (!loads && corner[i] < 0) {
      warp.Report(lane, Status::kIllegalInstruction,
                  "illegal instruction: a tensor store has a negative coordinate");
    }
  }
  const int64_t element_bytes = map.type().bytes();
  const int64_t first_byte = corner[0] * element_bytes, row_bytes = counts[0] * element_bytes;
  if (first_byte % kChunk != 0) {
    warp.Report(lane, Status::kIllegalInstruction,
                Format("illegal instruction: the box starts %ld bytes into its row, which is not a "
                       "multiple of 16",
                       first_byte));
  }

  BulkPlan plan{.shared = Resolve(warp, lane, shared_address,
                                  {Space::kShared, rows * row_bytes, kTileAlignment, loads}),
                .type = map.type(),
                .fill = map.fill != 0 ? LowBits(map.type().bits - 1) : 0};
  uint32_t offset = plan.shared.offset;
  for (uint64_t row = 0; row < rows; ++row) {
    uint64_t address = map.address;
    bool inside = true;
    for (uint64_t i = 1, rest = row; i < map.rank; rest /= counts[i++]) {
      const uint64_t index = corner[i] + rest % counts[i] * map.steps[i];
      inside &= index < map.sizes[i];
      address += index * map.stride_bytes[i];
    }
    for (int64_t at = first_byte; at < first_byte + row_bytes; at += kChunk, offset += kChunk) {
      BulkPlan::Chunk chunk{Swizzle(offset, map.swizzle_bytes()), 0, nullptr};
      // A swizzle can carry the last chunks of a partial line beyond the tile.
      Resolve(warp, lane, chunk.offset, {Space::kShared, kChunk, kChunk, loads});
      const int64_t left = map.sizes[0] * element_bytes - at;
      if (inside && at >= 0 && left > 0) {
        chunk.bytes = std::min(left, kChunk);
        chunk.other =
            Resolve(warp, lane, address + at, {Space::kGlobal, chunk.bytes, 1, !loads}).data;
      }
      plan.chunks.push_back(chunk);
    }
  }
  return plan;
}

}  // namespace warptune::emulator
