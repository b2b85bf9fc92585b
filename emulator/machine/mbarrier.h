#pragma once

#include <cstdint>

#include "emulator/machine/vector_clock.h"

namespace warptune::emulator {

// An mbarrier object. Its state is opaque to kernels, so it lives here and not in shared memory.
// A phase ends when no arrival is pending and every expected byte has landed.
class Mbarrier {
 public:
  static constexpr int64_t kMaxCount = (1 << 20) - 1;

  explicit Mbarrier(Agent agent) : agent_(agent) {}

  void Initialize(int64_t count) {
    valid_ = true;
    expected_ = pending_ = count;
    bytes_ = 0;
    phase_ = 0;
  }
  void Invalidate() { valid_ = false; }

  bool valid() const { return valid_; }
  uint32_t phase() const { return phase_; }
  int64_t pending() const { return pending_; }
  int64_t pending_bytes() const { return bytes_; }
  // Whether a thread has found the current phase unfinished.
  bool awaited() const { return awaited_; }

  // The agent and tick of a write that the end of the current phase will publish.
  Agent agent() const { return agent_; }
  uint32_t tick() const { return published_[agent_] + 1; }

  VectorClock& arrivals() { return arrivals_; }
  void Drop(int64_t count) { expected_ -= count; }
  void AddPending(int64_t count) { pending_ += count; }
  void ExpectBytes(int64_t bytes) { bytes_ += bytes; }
  void CompleteBytes(int64_t bytes) {
    bytes_ -= bytes;
    Advance();
  }
  void Arrive(int64_t count) {
    pending_ -= count;
    Advance();
  }

  // Whether the latest phase of this parity is over. If so, `known` learns what it published.
  bool Test(uint32_t parity, VectorClock& known) {
    if ((phase_ & 1) == (parity & 1)) {
      awaited_ = true;
      return false;
    }
    known.Join(published_);
    return true;
  }

 private:
  void Advance() {
    if (pending_ != 0 || bytes_ != 0) return;
    published_.Raise(agent_, tick());
    published_.Join(arrivals_);
    pending_ = expected_;
    awaited_ = false;
    ++phase_;
  }

  Agent agent_;
  bool valid_ = false, awaited_ = false;
  uint32_t phase_ = 0;
  int64_t expected_ = 0, pending_ = 0, bytes_ = 0;
  VectorClock arrivals_, published_;
};

}  // namespace warptune::emulator
