#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <vector>

#include "client/cache/call_key.h"
#include "client/call.h"

namespace warptune::client {

// One thread's hold on a call. The handles that the thread gives out count their references here,
// so a hit writes to no cache line that another thread uses.
struct alignas(64) Use {
  CallKey::Words key;
  CallPointer call;
  std::atomic<uint64_t> hits = 0;  // written only by its thread

  // The call has left the shared cache, so the thread must look there again.
  std::atomic<bool> retired = false;
};

// The calls that one thread has prepared lately, of every client.
class ThreadCache {
 public:
  static ThreadCache& OfThisThread() {
    thread_local ThreadCache cache;
    return cache;
  }

  // Null on a miss.
  [[gnu::always_inline]] CallPointer Find(const CallKey& key) const {
    if (sets_.empty()) return nullptr;
    const Set& set = sets_[key.hash() >> (64 - kSetBits)];
    const size_t way = set.WayOf(key);
    if (way == kWays) return nullptr;
    const std::shared_ptr<Use>& use = set.uses[way];
    if (use->retired.load(std::memory_order_relaxed)) return nullptr;
    use->hits.store(use->hits.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    return {use, use->call.get()};
  }

  CallPointer Add(const CallKey& key, const std::shared_ptr<Use>& use) {
    sets_.resize(1 << kSetBits);
    Set& set = sets_[key.hash() >> (64 - kSetBits)];
    // It replaces an older version of itself, or else the oldest.
    const size_t moved = std::min(set.WayOf(key), kWays - 1) + 1;
    std::shift_right(set.hashes.begin(), set.hashes.begin() + moved, 1);
    std::shift_right(set.uses.begin(), set.uses.begin() + moved, 1);
    set.hashes.front() = key.hash();
    set.uses.front() = use;
    return {use, use->call.get()};
  }

 private:
  static constexpr int kSetBits = 9;
  static constexpr size_t kWays = 8;

  struct alignas(64) Set {
    // kWays if none has the key.
    [[gnu::always_inline]] size_t WayOf(const CallKey& key) const {
      size_t way = 0;
      while (way < kWays && (hashes[way] != key.hash() || !uses[way] || key != uses[way]->key))
        ++way;
      return way;
    }

    std::array<uint64_t, kWays> hashes;
    std::array<std::shared_ptr<Use>, kWays> uses;
  };

  std::vector<Set> sets_;
};

}  // namespace warptune::client
