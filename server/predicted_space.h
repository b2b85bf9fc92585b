#pragma once

#include "tuner/predict/prediction.h"
#include "tuner/search/space.h"

namespace warptune {

// The space, which must outlive the result, and its default. With `whole_if_small`, a model ranks
// all the points of a small space, and not only those that have passed on other problems.
PredictedSpace PredictedSpaceOf(const Space& space, std::optional<Point> usual,
                                bool whole_if_small);

}  // namespace warptune
