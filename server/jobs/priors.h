#pragma once

#include <vector>

#include "db/store.h"
#include "tuner/search/priors.h"
#include "tuner/search/space.h"

namespace warptune {

// What the store knows of the space's kernels on other shapes, inputs, dtypes, devices and versions
// of their source, and what was imported with the same parameters. The closest few, closest first.
std::vector<Prior> RecallPriors(const Space& space, Store& store, const std::string& inputs_key);

}  // namespace warptune
