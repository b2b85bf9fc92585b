#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace warptune::emulator {

// Something whose accesses happen in an order of its own: a warp, a thread's asynchronous copies,
// a warpgroup's wgmma operations, or the bulk copies that one mbarrier tracks.
using Agent = uint16_t;

// For each agent of a cluster, the last of its ticks that is known to have happened.
class VectorClock {
 public:
  uint32_t operator[](Agent agent) const { return agent < ticks_.size() ? ticks_[agent] : 0; }

  bool empty() const { return ticks_.empty(); }

  void Raise(Agent agent, uint32_t tick) {
    if (agent >= ticks_.size()) ticks_.resize(agent + 1);
    ticks_[agent] = std::max(ticks_[agent], tick);
  }

  void Join(const VectorClock& other) {
    if (other.ticks_.size() > ticks_.size()) ticks_.resize(other.ticks_.size());
    for (size_t i = 0; i < other.ticks_.size(); ++i) {
      ticks_[i] = std::max(ticks_[i], other.ticks_[i]);
    }
  }

 private:
  std::vector<uint32_t> ticks_;
};

}  // namespace warptune::emulator
