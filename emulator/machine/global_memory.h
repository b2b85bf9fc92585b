#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

namespace warptune::emulator {

// A device's memory. Allocations lie far apart and addresses are never reused, so an access that
// strays by one byte, or comes after a free, lands in nothing.
class GlobalMemory {
 public:
  struct Range {
    uint64_t address = 0;
    uint64_t bytes = 0;
    uint8_t* data = nullptr;

    bool Holds(uint64_t first, uint64_t count) const {
      return first - address < bytes && count <= bytes - (first - address);
    }
  };
  // Gives the host's memory that an address is in or has strayed from, or an empty range.
  using HostFinder = std::function<Range(uint64_t address)>;

  GlobalMemory(uint64_t first_address, uint64_t capacity_bytes)
      : next_address_(first_address), free_bytes_(capacity_bytes) {}

  uint64_t free_bytes() const { return free_bytes_; }

  uint64_t Allocate(uint64_t bytes);
  // False if no allocation starts there.
  bool Free(uint64_t address);
  // False if the range is not inside one allocation.
  bool Fill(uint64_t address, uint64_t bytes, uint8_t value);

  // From now on `finder` is asked about any address that is in no allocation, and its answers count
  // as allocations. Those of the previous finder are forgotten.
  void UseHostMemory(HostFinder finder);

  // Null if the range is not inside one allocation. Valid until the next Free or Fill.
  uint8_t* Find(uint64_t address, uint64_t bytes) {
    return recent_.Holds(address, bytes) ? recent_.data + (address - recent_.address)
                                         : Search(address, bytes);
  }

  // Says how a bad address lies to the nearest allocation.
  std::string Explain(uint64_t address) const;

 private:
  struct Unmap {
    uint64_t bytes;
    void operator()(uint8_t* data) const;
  };
  struct Allocation {
    Range range;
    std::unique_ptr<uint8_t, Unmap> pages;  // Null if the memory is the host's.
    // A fill waits until someone looks. One that flushes a cache is never carried out.
    Range unfilled;
    uint8_t fill_value = 0;

    void Settle();
  };

  Allocation* Holder(uint64_t address, uint64_t bytes);
  uint8_t* Search(uint64_t address, uint64_t bytes);

  std::map<uint64_t, Allocation> allocations_;
  HostFinder find_on_host_;
  Range recent_;
  uint64_t next_address_;
  uint64_t free_bytes_;
};

}  // namespace warptune::emulator
