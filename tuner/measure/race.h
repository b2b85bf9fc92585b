#pragma once

#include <functional>
#include <vector>

#include "tuner/measure/worker_runner.h"

namespace warptune {

struct Lineup {
  std::vector<BuiltPoint> entrants;
  std::optional<Point> incumbent, default_point;
};

// Verifies each entrant afresh, then times them in turn for several rounds, so that all meet the
// same conditions. One that fails is dropped and reported. The race is empty if all do.
v1::Race RunRace(const Space& space, WorkerRunner& runner, const Lineup& lineup,
                 const std::function<void(const Point&, const v1::Failure&)>& dropped);

}  // namespace warptune
