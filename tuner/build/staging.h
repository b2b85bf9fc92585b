#pragma once

#include "tuner/build/planner.h"

namespace warptune {

// Writes the recipe's sources into the empty `folder`, and returns the request to compile them.
internal::Compile StageBuild(const Recipe& recipe, const fs::path& folder);

}  // namespace warptune
