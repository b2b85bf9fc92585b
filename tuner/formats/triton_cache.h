#pragma once

#include <vector>

#include "tuner/formats/recording.h"

// Triton's autotuner keeps its times for each kernel and key in a file `KERNEL.autotune.json`.
namespace warptune {

// Parameters are named and spelt as warptune.triton.autotune has them. The file names no device.
Recordings ReadTritonTimings(const Field& root);

// All such files under `folder`, in the order of their paths. Throws InvalidInput if it has none.
std::vector<fs::path> FindTritonTimings(const fs::path& folder);

}  // namespace warptune
