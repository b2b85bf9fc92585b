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
  Block* block = nullptr;  // Set for shared memory.
  uint32_t offset = 0;     // In shared memory, or on the stack.
  bool global = false, local = false;

  Place After(uint32_t bytes) const { return {data + bytes, block, offset + bytes, global, local}; }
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
// be written, if that is known yet. A read returns whether it meets an unwritten bit, and a write
// leaves none.
bool TrackRead(Warp& warp, const Place& place, uint32_t bytes, const Attempt& attempt);
void TrackWrite(Warp& warp, const Place& place, uint32_t bytes, const Attempt& attempt,
                const void* value = nullptr);

// The unwritten bits of at most 8 bytes, as the current instruction reads them.
Unwritten LoadUnwritten(Warp& warp, int lane, const Place& place, int bytes);
// Records those of a value that has just been stored. In global memory they are a finding.
void StoreUnwritten(Warp& warp, int lane, const Place& place, int bytes, Unwritten value);
// Throws a finding if any of the bytes is unwritten. `use` says what depends on them.
void RequireWritten(Warp& warp, int lane, const Place& place, uint32_t bytes, const char* use);
// For a copy of bytes whose write has been recorded.
void CopyUnwritten(Warp& warp, int lane, const Place& to, const Place& from, uint32_t bytes);

inline constexpr const char* kStoredToGlobalMemory = "what this stores to global memory";

// The mbarrier there, whose initialisation this thread must know of.
Mbarrier& FindMbarrier(Warp& warp, int lane, const Place& place);

}  // namespace warptune::emulator
