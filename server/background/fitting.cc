#include "server/background/fitting.h"

#include <algorithm>

#include "base/clock.h"
#include "runtime/backend.h"
#include "runtime/device.h"

namespace warptune {
namespace {

constexpr double kShortestFittingPauseS = 0.25;
constexpr double kFittingPauseAfterErrorS = 10;
constexpr double kRestPerSecondOfFitting = 5;

bool IsTimingOnCpu(const v1::Job& job) {
  return job.state() == v1::Job::RUNNING &&
         GetBackend(std::string(BackendInKey(job.context().device_key()))).is_host;
}

}  // namespace

std::jthread KeepFitting(Models& models, JobQueue& jobs) {
  return std::jthread([&models, &jobs](const std::stop_token& stop) {
    for (double pause_s = 0; !AwaitStop(stop, std::chrono::duration<double>(pause_s));) {
      const Stopwatch fitting;
      try {
        if (std::ranges::none_of(jobs.List(), IsTimingOnCpu)) models.Refit(stop);
        pause_s = kShortestFittingPauseS + kRestPerSecondOfFitting * fitting.elapsed_s();
      } catch (const std::exception&) {
        pause_s = kFittingPauseAfterErrorS;  // The calls that read the same facts report it.
      }
    }
  });
}

}  // namespace warptune
