#pragma once

#include <optional>

#include "base/home.h"
#include "server/survey.h"

namespace warptune::pages {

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
  Home home_;
};

}  // namespace warptune::pages
