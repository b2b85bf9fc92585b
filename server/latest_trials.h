#pragma once

#include <set>
#include <string>
#include <vector>

#include "db/store.h"

namespace warptune {

// The last outcome of each configuration of each kernel's newest version, leaving out the versions
// in `skipped`. Times of different versions are not to be compared.
std::vector<v1::Trial> LatestTrials(const std::string& context_key, Store& store,
                                    const std::set<std::string>& skipped = {});

}  // namespace warptune
