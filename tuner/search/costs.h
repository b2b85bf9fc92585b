#pragma once

#include <optional>
#include <vector>

#include "tuner/search/domain.h"

namespace warptune {

// The most observations that a model's weights are fitted to, since that takes cubic time.
inline constexpr size_t kMaxFitted = 128;

// A point's time. A failure has none.
struct Observation {
  Point point;
  std::optional<double> time_us;
};

// Turns times into the costs that models fit: logarithms, scaled to mean 0 and variance 1. How slow
// the slowest quarter is says little of where the fast points lie, so it and the failures cost
// alike.
class CostScale {
 public:
  explicit CostScale(const std::vector<Observation>& observations);

  double operator()(std::optional<double> time_us) const;

  double best() const { return (*this)(best_us_); }

  // What a gain of one unit of cost takes off the logarithm of a time.
  double unit() const { return deviation_; }

 private:
  double best_us_;
  double slow_us_;
  double mean_ = 0;
  double deviation_ = 1;
};

// At most `count` of the observations: the fastest, and as many spread evenly over the rest.
std::vector<Observation> Thin(std::vector<Observation> observations, size_t count);

// The fastest first, and failures last.
void SortByTime(std::vector<Observation>& observations);

}  // namespace warptune
