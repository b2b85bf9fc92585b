#include "emulator/machine/global_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "emulator/bits.h"
#include "emulator/error.h"

namespace warptune::emulator {
namespace {

constexpr uint64_t kAllocationGap = 1UL << 32;
// Fresh memory reads as NaN in every float format, unless it is too large to be worth touching.
constexpr uint8_t kFreshByte = 0xff;
constexpr uint64_t kMaxPoisonedBytes = 64UL << 20;

}  // namespace

void GlobalMemory::Unmap::operator()(uint8_t* data) const { munmap(data, bytes); }

void GlobalMemory::Allocation::Settle() {
  if (unfilled.bytes != 0) std::memset(unfilled.data, fill_value, unfilled.bytes);
  unfilled = {};
}

uint64_t GlobalMemory::Allocate(uint64_t bytes) {
  if (bytes > free_bytes_) {
    Fail(Status::kOutOfMemory, "out of memory: %lu bytes wanted, %lu free", bytes, free_bytes_);
  }
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) Fail(Status::kOutOfMemory, "the host cannot map %lu bytes", bytes);
  const Range range{next_address_, bytes, static_cast<uint8_t*>(pages)};
  allocations_.emplace(range.address, Allocation{range,
                                                 {range.data, Unmap{bytes}},
                                                 bytes <= kMaxPoisonedBytes ? range : Range(),
                                                 kFreshByte});
  next_address_ += RoundUp(bytes, kAllocationGap) + kAllocationGap;
  free_bytes_ -= bytes;
  return range.address;
}

bool GlobalMemory::Free(uint64_t address) {
  const auto found = allocations_.find(address);
  if (found == allocations_.end()) return false;
  free_bytes_ += found->second.range.bytes;
  allocations_.erase(found);
  recent_ = {};
  return true;
}

bool GlobalMemory::Fill(uint64_t address, uint64_t bytes, uint8_t value) {
  Allocation* allocation = Holder(address, bytes);
  if (allocation == nullptr) return false;
  const Range range{address, bytes, allocation->range.data + (address - allocation->range.address)};
  if (!range.Holds(allocation->unfilled.address, allocation->unfilled.bytes)) allocation->Settle();
  allocation->unfilled = range;
  allocation->fill_value = value;
  recent_ = {};
  return true;
}

void GlobalMemory::UseHostMemory(HostFinder finder) {
  find_on_host_ = std::move(finder);
  std::erase_if(allocations_, [](const auto& entry) { return entry.second.pages == nullptr; });
  recent_ = {};
}

GlobalMemory::Allocation* GlobalMemory::Holder(uint64_t address, uint64_t bytes) {
  auto found = allocations_.upper_bound(address);
  if (found == allocations_.begin()) return nullptr;
  --found;
  return found->second.range.Holds(address, bytes) ? &found->second : nullptr;
}

uint8_t* GlobalMemory::Search(uint64_t address, uint64_t bytes) {
  Allocation* allocation = Holder(address, bytes);
  if (allocation == nullptr && find_on_host_) {
    const Range range = find_on_host_(address);
    if (range.bytes != 0) allocations_[range.address].range = range;
    allocation = Holder(address, bytes);
  }
  if (allocation == nullptr) return nullptr;
  allocation->Settle();
  recent_ = allocation->range;
  return recent_.data + (address - recent_.address);
}

std::string GlobalMemory::Explain(uint64_t address) const {
  const auto distance = [&](const auto& entry) {
    const Range& range = entry.second.range;
    if (address < range.address) return range.address - address;
    return address - std::min(address, range.address + range.bytes);
  };
  const auto nearest = std::ranges::min_element(allocations_, {}, distance);
  if (nearest == allocations_.end() || distance(*nearest) > kAllocationGap / 2) {
    return "near no allocation";
  }
  const Range& range = nearest->second.range;
  return Format("offset %ld of an allocation of %lu bytes",
                static_cast<int64_t>(address - range.address), range.bytes);
}

}  // namespace warptune::emulator
