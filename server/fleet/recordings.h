#pragma once

#include <string>

#include "db/store.h"
#include "tuner/formats/recording.h"

// Between the store and other tuners' formats.
namespace warptune {

// Stores the trials as priors. They have no race, so no lookup serves them. Either all are stored
// or none. Returns how many the store did not have yet. What was exported from it, it has.
size_t ImportRecordings(const Recordings& recordings, Store& store);

// The last outcome of each configuration, for the newest version of each kernel. Of one template,
// or of all if the name is empty.
Recordings CollectRecordings(const std::string& template_name, Store& store);

}  // namespace warptune
