#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "emulator/machine/vector_clock.h"

namespace warptune::emulator {

// One access to shared memory, as it is remembered.
struct Access {
  enum Kind : uint8_t {
    kPlain,
    kStrong,      // Atomic or volatile. Two of these never race.
    kAgreed,      // Unordered writes of one value, so it does not matter whose a reader sees.
    kMbarrier,    // Initialising one is a write, and any other use is a read.
    kAsyncCopy,   // cp.async.
    kAsyncProxy,  // A bulk copy or wgmma.
  };
  // The tick of a bulk copy that has not landed: no clock reaches it.
  static constexpr uint32_t kInFlight = ~0U;

  uint32_t tick = 0;
  uint32_t pc : 24 = 0;
  Kind kind : 3 = kPlain;
  bool by_several_lanes : 1 = false;
  uint8_t bytes : 4 = 0;  // Which bytes of its word. None marks a free record.
  Agent agent = 0;
  uint16_t thread = 0;  // Within the cluster.

  bool is_async() const { return kind >= kAsyncCopy; }
  // Whether a later access by the async proxy needs a fence. Triton's kernels have none after
  // cp.async, or before they reuse an mbarrier's memory.
  bool needs_proxy_fence() const { return kind < kMbarrier; }
};

// An access about to happen, and what its thread knows to have happened before.
struct Attempt {
  Access access;
  Agent warp;
  const VectorClock* known;
  bool replicated = false;  // What other threads write here with this instruction is as good.
};

struct Hazard {
  enum Kind { kUnwritten, kAfterWrite, kAfterRead };

  Kind kind;
  uint32_t offset;
  Access earlier;
  bool lacks_only_fence = false;  // The threads are in order, but the proxies are not.
};

// Finds the accesses to one block's shared memory that nothing orders, whichever order they
// happened to run in. A word keeps the last write of each byte, and up to four reads since.
class RaceDetector {
 public:
  explicit RaceDetector(uint32_t bytes) : pages_(bytes / kPageBytes + 1) {}

  // A read of bytes that nothing has written is recorded like any other.
  std::optional<Hazard> Read(uint32_t offset, uint32_t bytes, const Attempt& attempt);
  // `unchanged` says that the bytes already hold the value being written.
  std::optional<Hazard> Write(uint32_t offset, uint32_t bytes, const Attempt& attempt,
                              bool unchanged);
  // Replaces the record of a copy in flight, now that it has landed.
  void Overwrite(uint32_t offset, uint32_t bytes, Access access);
  bool IsWritten(uint32_t offset);

 private:
  struct Word {
    std::array<Access, 4> writes, reads;
  };
  static constexpr uint32_t kPageBytes = 512;
  using Page = std::array<Word, kPageBytes / 4>;

  Word& WordAt(uint32_t offset);
  void RememberRead(Word& word, uint8_t bytes, const Attempt& attempt);
  static void RememberWrite(Word& word, Access access);

  std::vector<std::unique_ptr<Page>> pages_;
  uint32_t evictions_ = 0;
};

}  // namespace warptune::emulator
