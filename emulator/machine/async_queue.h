#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <utility>
#include <vector>

#include "emulator/machine/vector_clock.h"

namespace warptune::emulator {

// Numbers a stream of asynchronous operations from 1, and tracks its commit groups.
class CommitGroups {
 public:
  uint32_t issued() const { return issued_; }
  uint32_t Issue() { return ++issued_; }
  void Commit() { ends_.push_back(issued_); }

  // The last operation that must be complete for at most `pending` groups to remain.
  uint32_t Through(uint64_t pending) const {
    return ends_.size() > pending ? ends_[ends_.size() - 1 - pending] : 0;
  }

 private:
  uint32_t issued_ = 0;
  std::vector<uint32_t> ends_;
};

// One thread's copies. None takes effect until the thread waits for it or exits.
class AsyncQueue {
 public:
  explicit AsyncQueue(Agent agent) : agent_(agent) {}

  Agent agent() const { return agent_; }
  CommitGroups& groups() { return groups_; }

  // Returns the copy's tick.
  uint32_t Push(std::function<void()> effect) {
    effects_.push_back(std::move(effect));
    return groups_.Issue();
  }

  // Carries out the copies up to `tick`, and tells `known` so.
  void Wait(uint32_t tick, VectorClock& known) {
    known.Raise(agent_, tick);
    for (; completed_ < tick; ++completed_) {
      effects_.front()();
      effects_.pop_front();
    }
  }

 private:
  Agent agent_;
  CommitGroups groups_;
  std::deque<std::function<void()>> effects_;
  uint32_t completed_ = 0;
};

}  // namespace warptune::emulator
