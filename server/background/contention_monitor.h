#pragma once

#include <atomic>

#include "base/clock.h"
#include "server/background/gauge.h"
#include "tuner/build/compile_pool.h"

namespace warptune {

// Lets a job see whether other work has returned to its device. Its own would show on the gauge
// too, so it pauses to look.
class ContentionMonitor {
 public:
  ContentionMonitor(Gauge gauge, v1::Device device, CompilePool& pool)
      : gauge_(std::move(gauge)), device_(std::move(device)), pool_(pool) {}

  // For the job's thread, between trials. If work has returned, it waits for the job to be stopped,
  // and throws Cancelled.
  void Glance(const std::stop_token& stop);

  // For any thread: whether the job should be stopped.
  bool disturbed() const { return disturbed_; }

 private:
  bool FallsQuiet(const std::stop_token& stop);

  const Gauge gauge_;
  const v1::Device device_;
  CompilePool& pool_;
  Stopwatch since_glance_;
  std::atomic<bool> disturbed_ = false;
};

}  // namespace warptune
