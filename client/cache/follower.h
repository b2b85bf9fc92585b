#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "client/cache/call_cache.h"
#include "client/transport/daemon.h"
#include "runtime/fork.h"

namespace warptune::client {

// Asks for the best kernel for a call, and counts no miss.
v1::LookupRequest LookupAgain(const Call::State& call);

// Looks the cache's stale calls up again, and fetches a successor for each that has a new answer.
// It has nothing compiled or checked for a call whose kernel may stay: that becomes provisional.
// One that cannot be looked up or fetched stays as it is. Throws if the daemon does not answer.
void Refresh(CallCache& cache, Daemon& daemon);

// A thread that watches the daemon: it refreshes the cache when winners change, has the best
// kernels built for hot calls, and tells the daemon which misses are in use. It has a connection of
// its own, reconnects for ever, and starts no daemon. It never calls a GPU's driver, in which
// loading code can stall the application's work.
class Follower {
 public:
  // Both must outlive it.
  Follower(CallCache& cache, const Daemon& daemon) : cache_(cache), daemon_(daemon) {}
  ~Follower();

  // Unless it is running in this process already.
  void Start();
  bool runs_here() const { return generation_ == ForkGeneration(); }

  // Whether the daemon has failed to answer, and has not been heard since.
  bool lost() const { return lost_; }
  void set_lost(bool lost) { lost_ = lost; }

 private:
  void Run(const std::stop_token& stop);

  CallCache& cache_;
  const Daemon& daemon_;
  std::atomic<bool> lost_ = false;

  // These change under ForkLock::kClient.
  std::jthread* thread_ = nullptr;                 // owned, unless it was inherited
  std::atomic<uint32_t> generation_ = UINT32_MAX;  // in which it was started
};

}  // namespace warptune::client
