#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "server/background/background.h"
#include "server/pages/ceiling_store.h"

namespace warptune::pages {

// Measures a daemon's missing ceilings on a thread of its own, so that no page waits for a device.
// Like all that a daemon does unasked, that follows its policy for misses. Thread-safe.
class Surveyor {
 public:
  Surveyor(const Home& home, MissPolicy policy) : ceilings_(home), policy_(policy) {}

  // Has the device measured once it is free. Returns how that stands, in words for the page.
  std::string Request(const v1::Device& device);

 private:
  void Measure(const v1::Device& device, const std::stop_token& stop);

  const CeilingStore ceilings_;
  const MissPolicy policy_;
  const Gauge gauge_ = SystemGauge();
  std::mutex mutex_;
  std::map<std::string, std::string> faults_;    // both by the device's key
  std::map<std::string, std::jthread> threads_;  // last, as they use the rest
};

}  // namespace warptune::pages
