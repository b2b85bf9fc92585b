#pragma once

#include <optional>

#include "base/home.h"
#include "tuner/measure/ceilings.h"

namespace warptune::pages {

struct Survey {
  std::vector<Ceiling> ceilings;
  std::string toolchain;
  int64_t measured_unix_ms = 0;
  bool disturbed = false;  // other work was on the device, so they may be too low
};

// The ceilings that were measured in this home, in a file for each kind of device and toolchain.
// They are no facts, and never reach another node. Any number of threads and processes can use it.
class CeilingStore {
 public:
  explicit CeilingStore(const Home& home) : home_(home) {}

  // Nothing if they were never measured, or their file is damaged.
  std::optional<Survey> Find(const std::string& device_key, const std::string& toolchain) const;

  // Measures them anew, and keeps them. False, at once, if a tuner has the device or it is short of
  // memory. Throws as MeasureCeilings() does.
  bool TryToMeasure(const v1::Device& device, bool disturbed, const std::stop_token& stop) const;

 private:
  fs::path PathOf(const std::string& device_key, const std::string& toolchain) const;

  Home home_;
};

}  // namespace warptune::pages
