#include "server/pages/surveyor.h"

#include "base/clock.h"
#include "runtime/device.h"
#include "tuner/measure/sharing.h"

namespace warptune::pages {

std::string Surveyor::Request(const v1::Device& device) {
  if (policy_ == MissPolicy::kOff) return "This daemon runs nothing unasked.";
  const std::string key = DeviceKey(device);
  const std::lock_guard lock(mutex_);
  if (faults_.contains(key)) return faults_[key];
  if (!threads_.contains(key)) {
    threads_[key] = std::jthread([this, device, key](const std::stop_token& stop) {
      // It shows only if their file goes missing.
      std::string fault = "The daemon has measured them once.";
      try {
        Measure(device, stop);
      } catch (const std::exception& error) {
        fault = fmt::format("The daemon could not measure them: {}.", error.what());
      }
      const std::lock_guard ended(mutex_);
      faults_[key] = fault;
    });
  }
  return "The daemon measures them as soon as the device is idle.";
}

void Surveyor::Measure(const v1::Device& device, const std::stop_token& stop) {
  for (;; SleepFor(std::chrono::seconds(1), stop)) {
    if (ceilings_.Find(DeviceKey(device), device.toolchain())) return;
    const std::optional<Load> load = gauge_(device, stop);
    if (policy_ != MissPolicy::kAlways && (!load || load->busy)) continue;
    RequireSafeForBackground(device, WorkerProgram(), stop);
    if (ceilings_.TryToMeasure(device, load && load->busy, stop)) return;
  }
}

}  // namespace warptune::pages
