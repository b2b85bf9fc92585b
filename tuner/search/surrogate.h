#pragma once

#include <map>
#include <optional>
#include <vector>

#include "tuner/search/posterior.h"
#include "tuner/search/prior_model.h"

namespace warptune {

// Predicts points' costs from what has been observed here and on related problems.
//
// Each related problem's prediction is one trend of a Gaussian process. At first the process
// believes their mean; the observations then decide how far each is followed, if at all.
class Surrogate {
 public:
  // No prior may be empty, or longer than kMaxFitted.
  Surrogate(const std::vector<Axes>& kernels, const std::vector<Prior>& priors,
            ValuePreference preference);

  // Fits the weights again, and forgets the candidates. It has to come before the calls below.
  void Refit(const std::vector<Observation>& observations, const std::vector<Point>& pending);

  // Takes in a point whose outcome may not be known yet, and the outcomes so far.
  void Include(const Point& point);
  void Update(const std::vector<Observation>& observations, const CostScale& scale);

  // Candidates are numbered from 0.
  void AddCandidate(const Point& point);
  Posterior::Prediction Predict(size_t candidate);

 private:
  struct Described {
    Features features;
    double belief;  // the cost that is expected before any observation
  };
  struct Row {
    size_t index;
    double belief;
  };

  Described Describe(const Point& point) const;

  Encoder encoder_;
  ValuePreference preference_;
  std::vector<PriorModel> priors_;
  Covariance covariance_;
  std::optional<Posterior> posterior_;
  std::map<Point, Row> rows_;    // the posterior's points
  std::vector<double> beliefs_;  // for each candidate
};

}  // namespace warptune
