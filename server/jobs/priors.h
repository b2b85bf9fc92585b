#pragma once

#include <vector>

#include "db/store.h"
#include "tuner/formats/recording.h"
#include "tuner/search/priors.h"

namespace warptune {

// What the store knows of the space's kernels on other shapes, dtypes, devices and versions of
// their source, and what was imported with the same parameters. The closest few, closest first.
std::vector<Prior> RecallPriors(const Space& space, Store& store);

// Stores the trials as priors. They have no race, so no lookup serves them. Either all are stored
// or none. Returns how many the store did not have yet.
size_t ImportRecordings(const Recordings& recordings, Store& store);

// The last outcome of each configuration, for the newest version of each kernel. Of one template,
// or of all if the name is empty.
Recordings CollectRecordings(const std::string& template_name, Store& store);

}  // namespace warptune
