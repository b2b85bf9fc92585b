#include "tuner/search/posterior.h"

#include <algorithm>
#include <cmath>

namespace warptune {

void Posterior::AddPoint(Features point) {
  points_.push_back(std::move(point));
  covariance_.Extend(factor_, points_);
}

void Posterior::SetCosts(const std::vector<std::optional<double>>& costs) {
  solved_costs_.clear();
  for (const std::optional<double>& cost : costs) {
    solved_costs_.push_back(cost ? factor_.SolveNext(solved_costs_, *cost) : 0);
  }
}

void Posterior::AddCandidate(Features candidate) {
  const double variance = covariance_(candidate, candidate);
  candidates_.push_back({std::move(candidate), variance});
}

Posterior::Prediction Posterior::Predict(size_t candidate) {
  auto& [features, variance, solved] = candidates_[candidate];
  const size_t met = solved.size();
  solved.resize(points_.size());
  for (size_t i = met; i < solved.size(); ++i) solved[i] = covariance_(features, points_[i]);
  for (size_t i = met; i < solved.size(); ++i) {
    solved[i] = factor_.SolveNext(std::span(solved).first(i), solved[i]);
    variance -= solved[i] * solved[i];
  }
  return {Dot(solved_costs_, solved), std::sqrt(std::max(variance, 1e-12))};
}

}  // namespace warptune
