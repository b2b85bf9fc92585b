#pragma once

#include <optional>

#include "base/files.h"
#include "tuner/measure/ceilings.h"

namespace warptune {

// The ceilings of one kind of device, with one toolchain.
struct Survey {
  std::vector<Ceiling> ceilings;
  std::string toolchain;
  int64_t measured_unix_ms = 0;
  bool disturbed = false;  // other work was on the device, so they may be too low
};

// Its file, in the folder that holds a home's database.
fs::path SurveyPath(const fs::path& state, const std::string& device_key,
                    const std::string& toolchain);

// Nothing if the file is missing or damaged.
std::optional<Survey> ReadSurvey(const fs::path& path);

}  // namespace warptune
