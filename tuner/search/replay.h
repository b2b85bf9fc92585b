#pragma once

#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "tuner/search/priors.h"
#include "tuner/search/strategy.h"

namespace warptune {

struct ReplayOptions {
  std::string strategy = "auto";
  size_t budget = 0;  // 0 lets the strategy stop by itself
  size_t batch = 1;   // how many suggestions await their outcomes at a time
};

// One search of a recorded space.
struct Replayed {
  std::vector<v1::Trial> trials;  // in the order in which they were asked for
  std::vector<double> fractions;  // after each: the best time of all, over the best time so far
  double suggest_us = 0;          // the strategy's whole time
  double slowest_suggest_us = 0;
  double expected_gain = 0;  // the strategy's, at the end; 0 if it has no more to try
};

// A space that was measured beforehand. Its trials are all its legal points.
class RecordedSpace {
 public:
  // Of a configuration's trials, the last counts. Throws InvalidInput if none has a time, or if
  // those of one kernel set different parameters.
  explicit RecordedSpace(std::vector<v1::Trial> trials);

  size_t size() const { return rows_.size(); }
  double best_us() const { return best_us_; }
  const std::vector<v1::Trial>& trials() const { return trials_; }
  const std::vector<Legend>& legends() const { return legends_; }

  const Domain& domain() const { return *domain_; }
  const v1::Trial& TrialAt(const Point& point) const { return trials_[rows_.at(point)]; }

  // Empty if no trial has one. The space must outlive it.
  LaunchOf launches() const;

  // The strategy learns only the times that it asks for, and those of the `earlier` trials, which
  // count towards the budget.
  Replayed Replay(const ReplayOptions& options, uint64_t seed, Hints hints,
                  const std::vector<v1::Trial>& earlier = {},
                  const std::stop_token& stop = {}) const;

 private:
  std::vector<v1::Trial> trials_;
  std::vector<Legend> legends_;
  std::map<Point, size_t> rows_;  // into trials_
  std::shared_ptr<const Domain> domain_;
  double best_us_;
};

}  // namespace warptune
