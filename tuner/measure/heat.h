#pragma once

#include <map>
#include <vector>

#include "tuner/measure/evaluator.h"

// A trial is one moment's measurement, and a slow moment that nothing marks can keep the best
// candidate out of the race. So the runners-up get a second look.
namespace warptune {

// Those of the ranked points that deserve it, and are not among the `finalists`.
std::vector<Point> RunnersUp(const std::vector<Point>& ranking, const std::vector<Point>& finalists,
                             const std::map<Point, v1::Trial>& trials);

// Times those that need no compiling in turn with the leader, briefly. Returns the few that beat
// it.
std::vector<Point> RunHeat(Evaluator& evaluator, const Point& leader,
                           std::vector<Point> runners_up);

}  // namespace warptune
