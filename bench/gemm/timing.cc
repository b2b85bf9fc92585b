#include "bench/gemm/timing.h"

#include <ctime>
#include <thread>

#include "base/clock.h"
#include "runtime/backend.h"

namespace warptune::bench {
namespace {

// Each library's threads spin for a while after a call, and would take cores from the next one's.
void AwaitIdleThreads() {
  constexpr double kPauseS = 0.005, kGiveUpS = 2;
  for (const Stopwatch waiting; waiting.elapsed_s() < kGiveUpS;) {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(std::chrono::duration<double>(kPauseS));
    if (static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC < kPauseS / 10) return;
  }
}

double MeanCallUs(const std::function<void()>& call, double at_least_us) {
  const Stopwatch watch;
  for (int calls = 1;; ++calls) {
    call();
    if (const double elapsed_us = watch.elapsed_us(); elapsed_us >= at_least_us) {
      return elapsed_us / calls;
    }
  }
}

double SampleCpuUs(const std::function<void()>& call) {
  // Threads that have just woken often share a core, until the scheduler has had time to part them.
  constexpr double kWarmUpUs = 50'000, kBatchUs = 20'000, kNeedsNoWarmUpUs = 400'000;
  AwaitIdleThreads();
  const double warm_up_us = MeanCallUs(call, kWarmUpUs);
  return warm_up_us > kNeedsNoWarmUpUs ? warm_up_us : MeanCallUs(call, kBatchUs);
}

}  // namespace

double SampleUs(Device& device, const std::function<void()>& enqueue) {
  if (BackendOf(device.info()).is_host) return SampleCpuUs(enqueue);
  constexpr int kAttempts = 8;  // Each failed one makes the device hold its stream for longer.
  Sample sample = device.Time(enqueue, v1::COLD);
  for (int attempt = 1; sample.contended && attempt < kAttempts; ++attempt) {
    sample = device.Time(enqueue, v1::COLD);
  }
  return sample.time_us;
}

}  // namespace warptune::bench
