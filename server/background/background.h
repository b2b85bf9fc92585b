#pragma once

#include <list>
#include <thread>

#include "server/background/backlog.h"
#include "server/background/gauge.h"
#include "server/jobs/job_queue.h"
#include "server/lookup/misses.h"
#include "tuner/build/compile_pool.h"

namespace warptune {

enum class MissPolicy {
  kOff,     // misses are not counted, and nothing runs unasked
  kRecord,  // they are counted; other nodes' winners are verified on an idle device
  kIdle,    // and misses are tuned on an idle device
  kAlways,  // all of that, whatever else the device is doing
};

// Throws InvalidInput.
MissPolicy ParseMissPolicy(const std::string& name);

struct BackgroundOptions {
  MissPolicy misses = MissPolicy::kIdle;
  double idle_after_s = 5;  // how long a device must have had no work
  fs::path locks;           // through which the home's daemons take different tasks

  // Asked on any thread, before a device is watched or used and throughout a job.
  std::function<bool(const v1::Device&)> may_use = [](const v1::Device&) { return true; };
};

// The work that a daemon gives itself: it stores the misses, and works off the backlog on each
// device, one job at a time. A caller's job goes first. It runs until it is destroyed.
class Background {
 public:
  struct Parts {
    Store& store;
    CompilePool& pool;
    Lookups& lookups;
    MissCounter& misses;
    Backlog& backlog;
    JobQueue& jobs;
  };

  Background(Parts parts, BackgroundOptions options);

 private:
  class Station;

  Parts parts_;
  BackgroundOptions options_;
  Gauge gauge_ = SystemGauge();
  std::list<std::jthread> threads_;
};

}  // namespace warptune
