#pragma once

#include <functional>
#include <stop_token>
#include <vector>

#include "tuner/build/compile_pool.h"

namespace warptune {

// Each kernel's default, then few enough points that between them have every legal value of every
// parameter, then the rest in random order. With a `budget` it gives that many, or all there are;
// with 0, it stops when every value is covered.
std::vector<Point> CoveringPoints(const Space& space, size_t budget, uint64_t seed);

// Verifies each point against the reference on every input set, and stores nothing. The trials that
// `checked` gets have a failure, or no outcome.
void Check(const Space& space, const std::vector<Point>& points, CompilePool& pool,
           double timeout_s, const std::function<void(const v1::Trial&)>& checked,
           const std::stop_token& stop);

}  // namespace warptune
