#include "tuner/search/costs.h"

#include <algorithm>
#include <cmath>

namespace warptune {

CostScale::CostScale(const std::vector<Observation>& observations)
    : best_us_(INFINITY), slow_us_(INFINITY) {
  constexpr double kLeastUs = 1e-6;  // a timer may give 0
  std::vector<double> times;
  for (const Observation& observation : observations) {
    if (observation.time_us) times.push_back(std::max(*observation.time_us, kLeastUs));
  }
  if (times.empty()) return;
  std::sort(times.begin(), times.end());
  best_us_ = times.front();
  slow_us_ = times[times.size() * 3 / 4];
  if (slow_us_ == best_us_) slow_us_ *= 2;  // or a lone success would look like the failures

  double sum = 0, squares = 0;
  for (const Observation& observation : observations) {
    const double cost = (*this)(observation.time_us);
    sum += cost;
    squares += cost * cost;
  }
  const auto count = static_cast<double>(observations.size());
  mean_ = sum / count;
  deviation_ = std::sqrt(std::max(squares / count - mean_ * mean_, 1e-8));
}

double CostScale::operator()(std::optional<double> time_us) const {
  if (std::isinf(best_us_)) return 0;
  return (std::log(std::clamp(time_us.value_or(slow_us_), best_us_, slow_us_) / best_us_) - mean_) /
         deviation_;
}

void SortByTime(std::vector<Observation>& observations) {
  std::stable_sort(observations.begin(), observations.end(), [](const auto& a, const auto& b) {
    return a.time_us.value_or(INFINITY) < b.time_us.value_or(INFINITY);
  });
}

std::vector<Observation> Thin(std::vector<Observation> observations, size_t count) {
  SortByTime(observations);
  if (observations.size() <= count) return observations;
  const size_t fastest = count / 2, rest = observations.size() - fastest;
  for (size_t i = fastest; i < count; ++i) {
    observations[i] = observations[fastest + (i - fastest) * rest / (count - fastest)];
  }
  observations.resize(count);
  return observations;
}

}  // namespace warptune
