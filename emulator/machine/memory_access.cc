#include "emulator/machine/memory_access.h"

#include <cstring>

#include "emulator/machine/grid.h"

namespace warptune::emulator {
namespace {

// Reports are kept out of line, so that the checks that pass stay small.
[[noreturn, gnu::cold]] void ReportBounds(Warp& warp, int lane, const Reference& reference,
                                          const char* space, uint64_t address,
                                          const std::string& detail) {
  warp.Report(
      lane, Status::kIllegalAddress,
      Format("out-of-bounds %s: %lu bytes at %s address %#lx, %s",
             reference.writes ? "write" : "read", reference.bytes, space, address, detail.c_str()));
}

[[noreturn, gnu::cold]] void ReportWindow(Warp& warp, int lane, const Reference& reference,
                                          const char* space, uint64_t address, int64_t offset,
                                          uint64_t size) {
  ReportBounds(warp, lane, reference, space, address,
               Format("offset %ld of %lu bytes", offset, size));
}

// `base` is the address of `memory[first]`, the first byte that the kernel may use.
inline uint8_t* WithinWindow(Warp& warp, int lane, const Reference& reference, const char* space,
                             uint64_t address, uint64_t base, std::vector<uint8_t>& memory,
                             uint64_t first = 0) {
  const uint64_t offset = address - base;
  const uint64_t size = memory.size() - first;
  if (offset >= size || reference.bytes > size - offset) {
    ReportWindow(warp, lane, reference, space, address, offset, size);
  }
  return &memory[first + offset];
}

Place ResolveShared(Warp& warp, int lane, uint32_t address, const Reference& reference) {
  Block& own = warp.block();
  const uint32_t tag = address >> kSharedRankShift;
  const bool remote = tag != 0 && tag <= own.cluster().blocks().size();
  const uint32_t offset = remote ? address & LowBits(kSharedRankShift) : address;
  const uint32_t first =
      offset < kSharedBase && warp.program().uses_group_scratch ? kGroupScratch : kSharedBase;
  uint8_t* data = WithinWindow(warp, lane, reference, "shared", offset, first, own.shared(), first);
  if (remote) return InBlock(warp, lane, {data, &own, offset}, tag - 1);
  return {data, &own, offset};
}

const char* NameOf(const Access& access, bool writes) {
  if (access.is_async()) return writes ? "asynchronous write" : "asynchronous read";
  return writes ? "write" : "read";
}

[[noreturn, gnu::cold]] void ReportHazard(Warp& warp, const Attempt& attempt, bool writes,
                                          const Hazard& hazard) {
  const int lane = attempt.access.thread % kWarpSize;
  const Access& earlier = hazard.earlier;
  const char* missing = hazard.lacks_only_fence ? "no fence.proxy.async"
                        : earlier.is_async()    ? "no wait and barrier"
                                                : "no barrier";
  warp.Report(lane, Status::kLaunchFailed,
              Format("shared-memory race: %s orders this %s of address %#x after the %s at %s by "
                     "%s%s",
                     missing, NameOf(attempt.access, writes), hazard.offset,
                     NameOf(earlier, hazard.kind != Hazard::kAfterRead),
                     warp.program().Locate(earlier.pc).c_str(),
                     warp.block().cluster().DescribeThread(earlier.thread).c_str(),
                     earlier.by_several_lanes ? " and others of its warp" : ""));
}

}  // namespace

Place Resolve(Warp& warp, int lane, uint64_t address, const Reference& reference) {
  if ((address & (reference.alignment - 1)) != 0) {
    warp.Report(lane, Status::kMisalignedAddress,
                Format("misaligned %s: address %#lx is not a multiple of %lu",
                       reference.writes ? "write" : "read", address, reference.alignment));
  }
  const Space space = reference.space;
  if (space == Space::kShared ||
      (space == Space::kGeneric && address >> 32 == kSharedWindow >> 32)) {
    return ResolveShared(warp, lane, address, reference);
  }
  if (space != Space::kGlobal && space != Space::kConst) {
    // An index just below zero still belongs to its window.
    const uint64_t window = (address + kWindowBytes / 2) & ~(kWindowBytes - 1);
    if (window == kParamWindow && !reference.writes) {
      return {WithinWindow(warp, lane, reference, "parameter", address, kParamWindow,
                           warp.grid().launch().parameters)};
    }
    if (window == kLocalWindow || space != Space::kGeneric) {
      return {.data = WithinWindow(warp, lane, reference, "local", address, kLocalWindow,
                                   warp.thread(lane).stack),
              .offset = static_cast<uint32_t>(address - kLocalWindow),
              .local = true};
    }
  }
  GlobalMemory& memory = warp.grid().memory();
  uint8_t* data = memory.Find(address, reference.bytes);
  if (data == nullptr) {
    ReportBounds(warp, lane, reference, "global", address, memory.Explain(address));
  }
  if (OverlapDetector* detector = warp.grid().launch().overlap_detector) {
    detector->Touch(warp, lane, address, reference);
  }
  return {.data = data, .global = true};
}

Place InBlock(Warp& warp, int lane, const Place& place, uint32_t rank) {
  std::deque<Block>& blocks = warp.block().cluster().blocks();
  if (rank >= blocks.size() || blocks[rank].exited()) {
    warp.Report(lane, Status::kIllegalAddress,
                Format("out-of-bounds access: the block of rank %u %s", rank,
                       rank < blocks.size() ? "has exited" : "is not in the cluster"));
  }
  return {&blocks[rank].shared()[place.offset], &blocks[rank], place.offset};
}

bool TrackRead(Warp& warp, const Place& place, uint32_t bytes, const Attempt& attempt) {
  if (const auto hazard = place.block->races().Read(place.offset, bytes, attempt)) {
    if (hazard->kind == Hazard::kUnwritten) return true;
    ReportHazard(warp, attempt, false, *hazard);
  }
  return place.block->unwritten().in_use() && place.block->unwritten().Meets(place.offset, bytes);
}

void TrackWrite(Warp& warp, const Place& place, uint32_t bytes, const Attempt& attempt,
                const void* value) {
  const bool unchanged = value != nullptr && std::memcmp(place.data, value, bytes) == 0;
  if (const auto hazard = place.block->races().Write(place.offset, bytes, attempt, unchanged)) {
    ReportHazard(warp, attempt, true, *hazard);
  }
  if (place.block->unwritten().in_use()) place.block->unwritten().Clear(place.offset, bytes);
}

Unwritten LoadUnwritten(Warp& warp, int lane, const Place& place, int bytes) {
  Unwritten value{};
  for (int i = 0; i < bytes; ++i) {
    const uint32_t offset = place.offset + i;
    Unwritten byte{};
    if (place.local) {
      byte = warp.thread(lane).unwritten.Get(offset);
    } else if (place.block != nullptr && place.block->races().IsWritten(offset)) {
      byte = place.block->unwritten().Get(offset);
    } else if (place.block != nullptr) {
      byte = {0xff, {warp.pc(), offset, warp.Attempting(lane, Access::kPlain).access.thread}};
    }
    value = value | byte << 8 * i;
  }
  return value;
}

void StoreUnwritten(Warp& warp, int lane, const Place& place, int bytes, Unwritten value) {
  value = value.Field(0, 8 * bytes);
  if (place.global) return RequireWritten(warp, lane, value, kStoredToGlobalMemory);
  (place.local ? warp.thread(lane).unwritten : place.block->unwritten())
      .Set(place.offset, bytes, value);
}

void RequireWritten(Warp& warp, int lane, const Place& place, uint32_t bytes, const char* use) {
  for (uint32_t i = 0; i < bytes; ++i) {
    RequireWritten(warp, lane, LoadUnwritten(warp, lane, place.After(i), 1), use);
  }
}

void CopyUnwritten(Warp& warp, int lane, const Place& to, const Place& from, uint32_t bytes) {
  for (uint32_t i = 0; i < bytes; ++i) {
    StoreUnwritten(warp, lane, to.After(i), 1, LoadUnwritten(warp, lane, from.After(i), 1));
  }
}

Mbarrier& FindMbarrier(Warp& warp, int lane, const Place& place) {
  if (place.block != nullptr) {
    const auto found = place.block->mbarriers().find(place.offset);
    if (found != place.block->mbarriers().end() && found->second.valid()) {
      TrackRead(warp, place, sizeof(uint64_t), warp.Attempting(lane, Access::kMbarrier));
      return found->second;
    }
  }
  warp.Report(lane, Status::kLaunchFailed,
              Format("read of unwritten shared memory: no mbarrier is initialised at address %#x",
                     place.offset));
}

}  // namespace warptune::emulator
