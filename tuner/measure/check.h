#pragma once

#include <functional>
#include <stop_token>
#include <vector>

#include "tuner/measure/worker_runner.h"
#include "tuner/search/resources.h"

namespace warptune {

// Each kernel's default, then few enough points that between them have every legal value of every
// parameter, then the rest in random order. With a `budget` it gives that many, or all there are;
// with 0, it stops when every value is covered.
std::vector<Point> CoveringPoints(const Space& space, size_t budget, uint64_t seed);

// The trial has a failure, or no outcome.
using Checked = std::function<void(const v1::Trial&, const std::vector<PerformanceWarning>&)>;

// Verifies each point against the reference on every input set, and stores nothing.
void Check(const Space& space, const std::vector<Point>& points, CompilePool& pool,
           Timeouts timeouts, const Checked& checked, const std::stop_token& stop);

}  // namespace warptune
