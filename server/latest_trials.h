#pragma once

#include <functional>
#include <string>
#include <vector>

#include "db/store.h"

namespace warptune {

// The last outcome of each configuration of each kernel's newest version, on the inputs that have
// the most trials. Times of different versions or inputs are not to be compared.
std::vector<v1::Trial> LatestTrials(const std::string& context_key, Store& store,
                                    const std::function<bool(const v1::Trial&)>& skipped = {});

}  // namespace warptune
