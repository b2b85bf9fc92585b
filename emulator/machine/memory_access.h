// How an instruction reaches memory. Every function here throws a finding for a bad access.
#pragma once

#include <cstdint>

#include "emulator/machine/block.h"
#include "emulator/machine/warp.h"

namespace warptune::emulator {

// A shared address names the executing block if its top byte is zero, and otherwise the block of
// the cluster whose rank is one less.
inline constexpr int kSharedRankShift = 24;

inline int RankOf(uint32_t shared_address, const Block& own) {
  const int tag = shared_address >> kSharedRankShift;
  return tag == 0 ? own.rank() : tag - 1;
}

// Bytes that exist.
struct Place {
  uint8_t* data = nullptr;
  Block* block = nullptr;  // Set for shared memory, with the offset.
  uint32_t offset = 0;
  bool global = false;
};

struct Reference {
  Space space;
  uint64_t bytes;
  uint64_t alignment;  // A power of two.
  bool writes;
};

// Checks bounds and alignment.
Place Resolve(Warp& warp, int lane, uint64_t address, const Reference& reference);

// The same offset in another block of the cluster.
Place InBlock(Warp& warp, int lane, const Place& place, uint32_t rank);

// Check an access to shared memory against the earlier ones, and record it. `value` is what will
// be written, if that is known yet.
void TrackRead(Warp& warp, const Place& place, uint32_t bytes, const Attempt& attempt);
void TrackWrite(Warp& warp, const Place& place, uint32_t bytes, const Attempt& attempt,
                const void* value = nullptr);

// The mbarrier there, whose initialisation this thread must know of.
Mbarrier& FindMbarrier(Warp& warp, int lane, const Place& place);

}  // namespace warptune::emulator
