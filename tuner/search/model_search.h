#pragma once

#include <memory>

#include "tuner/search/strategy.h"

namespace warptune {

// Bayesian optimisation, as docs/search.md describes it. It never lists the domain, so its time
// and memory do not depend on the number of points.
std::unique_ptr<Strategy> MakeModelSearch(std::shared_ptr<const Domain> domain, uint64_t seed,
                                          Hints hints);

}  // namespace warptune
