#include "server/background/contention_monitor.h"

#include "runtime/backend.h"

namespace warptune {
namespace {

constexpr double kGlanceIntervalS = 2;
constexpr auto kReadingInterval = std::chrono::milliseconds(100);

}  // namespace

void ContentionMonitor::Glance(const std::stop_token& stop) {
  if (since_glance_.elapsed_s() < kGlanceIntervalS) return;
  if (FallsQuiet(stop)) {
    since_glance_ = {};
    return;
  }
  disturbed_ = true;
  AwaitStop(stop);
  throw Cancelled();
}

bool ContentionMonitor::FallsQuiet(const std::stop_token& stop) {
  const bool cpu = BackendOf(device_).is_host;
  std::optional<CompilePool::Pause> no_compilers;
  if (cpu) no_compilers.emplace(pool_, stop);
  for (const Stopwatch watch;; SleepFor(kReadingInterval, stop)) {
    const std::optional<Load> load = gauge_(device_, stop);
    if (load && !load->busy) return true;
    if (cpu || watch.elapsed_s() > kGaugeLagS) return false;
  }
}

}  // namespace warptune
