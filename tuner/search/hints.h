#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "tuner/search/prior_model.h"

namespace warptune {

// What a model of many problems expects of this one.
struct Advice {
  std::vector<Point> first_choices;          // legal, and the best first
  std::function<double(const Point&)> cost;  // the logarithm of its time over the first choice's
  bool sure = false;                         // that those leave little to gain
};

// What may shorten a search. Only "auto" uses it, and any of it may be empty.
struct Hints {
  std::vector<Prior> priors;  // the most closely related first
  std::function<bool(const Point&)> is_compiled = {};
  ValuePreference preference = ValuePreference::kPowersOfTwo;
  LaunchOf launch_of = {};
  std::function<bool(const LaunchSize&)> fits = {};  // the rest are tried last
  std::optional<Advice> advice = {};
  std::vector<double> remoteness = {};  // of each prior, in doublings of one dimension
};

}  // namespace warptune
