#include "tuner/measure/lease.h"

#include "base/clock.h"
#include "base/text.h"

namespace warptune {

UniqueFd LeaseDevice(const v1::Device& device, const std::function<void()>& waiting,
                     const std::stop_token& stop) {
  // Not $TMPDIR, which schedulers set for each job. And by UUID, as ordinals differ by process.
  const std::string chosen = Environment("WARPTUNE_LEASE_DIR");
  const fs::path path =
      fs::path(chosen.empty() ? "/tmp" : chosen) / ("warptune-" + device.uuid() + ".lease");
  while (true) {
    if (UniqueFd lease = TryLockFile(path)) return lease;
    waiting();
    SleepFor(std::chrono::milliseconds(100), stop);
  }
}

}  // namespace warptune
