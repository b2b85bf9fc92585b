#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "emulator/machine/memory_access.h"

namespace warptune::emulator {

// A bulk copy, cut into the 16-byte chunks that a swizzle moves as wholes.
struct BulkPlan {
  static constexpr uint32_t kChunkBytes = 16;

  struct Chunk {
    uint32_t offset;  // In the block's shared memory.
    uint32_t bytes;   // How many lie inside the tensor. A load fills the rest, a store skips them.
    uint8_t* other;   // The other end of the copy.
  };

  Place shared;
  std::vector<Chunk> chunks;
  Type type;
  uint64_t fill = 0;                      // One element.
  std::optional<Place> unwritten_source;  // Shared memory that a load takes unwritten bits from.

  Place Locate(const Chunk& chunk, Block& block) const {
    return {&block.shared()[chunk.offset], &block, chunk.offset};
  }
};

// Both throw a finding for anything that the hardware would fault on.
BulkPlan PlanLinearCopy(Warp& warp, int lane, uint64_t shared_address, const Place& other,
                        uint32_t bytes, bool loads);
BulkPlan PlanTensorCopy(Warp& warp, int lane, uint64_t shared_address, uint64_t map_address,
                        std::span<const Slot> coordinates, bool loads);

}  // namespace warptune::emulator
