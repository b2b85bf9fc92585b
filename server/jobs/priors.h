#pragma once

#include "db/store.h"
#include "tuner/search/hints.h"
#include "tuner/search/space.h"

namespace warptune {

// Adds what the store knows of the space's kernels on other shapes, inputs, dtypes, devices and
// versions of their source, and what was imported with the same parameters. The closest few,
// closest first.
void RecallPriors(const Space& space, Store& store, const std::string& inputs_key, Hints& hints);

}  // namespace warptune
