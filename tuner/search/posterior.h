#pragma once

#include <optional>
#include <vector>

#include "tuner/search/covariance.h"

namespace warptune {

// A Gaussian process conditioned on a growing set of points, and what it predicts for a growing
// set of candidates. Each new point costs a candidate O(points), so predictions stay cheap.
class Posterior {
 public:
  struct Prediction {
    double mean;
    double deviation;
  };

  explicit Posterior(Covariance covariance) : covariance_(std::move(covariance)) {}

  void AddPoint(Features point);

  // One for each point. A point without a cost is believed to have the one that the earlier points
  // predict: it makes the process surer nearby, and moves no mean.
  void SetCosts(const std::vector<std::optional<double>>& costs);

  // Candidates are numbered from 0.
  void AddCandidate(Features candidate);
  Prediction Predict(size_t candidate);

 private:
  struct Candidate {
    Features features;
    double variance;
    std::vector<double> solved;  // L⁻¹ of its covariances with the points that it has met so far
  };

  Covariance covariance_;
  std::vector<Features> points_;
  Cholesky factor_;
  std::vector<double> solved_costs_;  // L⁻¹ of the costs
  std::vector<Candidate> candidates_;
};

}  // namespace warptune
