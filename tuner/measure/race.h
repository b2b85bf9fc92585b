#pragma once

#include <functional>
#include <vector>

#include "tuner/measure/evaluator.h"
#include "tuner/search/config_space.h"

namespace warptune {

// A race's stopping rule. A round is clean if no lap in it was disturbed.
bool NeedsAnotherRound(int rounds, int clean_rounds, double elapsed_s);

// Whether an entrant's timing shows that something else was using the device during its race.
inline bool WasContended(const v1::Timing& timing) {
  return timing.contended_samples() > timing.samples();
}

// Verifies each point afresh, then times them in turn for several rounds, so that all meet the same
// conditions. The incumbent, or without one the space's default, stays unless it is clearly beaten.
// One that fails is dropped and reported. The race is empty if all do.
v1::Race RunRace(const ConfigSpace& space, Evaluator& evaluator, const std::vector<Point>& points,
                 const std::optional<Point>& incumbent,
                 const std::function<void(const Point&, const v1::Failure&)>& dropped);

}  // namespace warptune
