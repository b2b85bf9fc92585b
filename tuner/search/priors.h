#pragma once

#include <string>
#include <vector>

#include "tuner/search/config_space.h"
#include "tuner/search/prior_model.h"

namespace warptune {

// A search starts from so many other problems, each of which has at least so many of its points.
inline constexpr size_t kMaxPriors = 6, kLeastPriorTrials = 4;

// The names and values behind one kernel's digits.
struct Legend {
  std::string kernel;
  std::vector<std::string> parameters;
  std::vector<Value::List> values;
  std::vector<uint32_t> defaults;  // what stands for a parameter that a trial lacks
};

// A default can take a while to work out. Without them, the first values stand in.
std::vector<Legend> LegendsOf(const ConfigSpace& space, bool with_defaults = true);

// Nothing unless the legends list its values. A candidate belongs to the kernel of its name, or, if
// either has no name, to the first kernel whose every varying parameter it sets.
std::optional<Point> PointOf(const v1::Candidate& candidate, const std::vector<Legend>& legends);

// Those of the trials that have a point.
Prior ToPrior(const std::vector<v1::Trial>& trials, const std::vector<Legend>& legends);

// How much two contexts of one template differ, in about doublings of one dimension.
double Remoteness(const v1::Context& a, const v1::Context& b);

}  // namespace warptune
