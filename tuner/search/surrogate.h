#pragma once

#include <map>
#include <optional>
#include <vector>

#include "tuner/search/hints.h"
#include "tuner/search/posterior.h"

namespace warptune {

// Predicts points' costs from what has been observed here and on related problems.
//
// Each related problem's prediction is one trend of a Gaussian process, and so is the advice. At
// first the process believes their mean, in which the closest count the most; the observations then
// decide how far each is followed, if at all.
class Surrogate {
 public:
  // No prior may be empty, or longer than kMaxFitted.
  Surrogate(const std::vector<Axes>& kernels, const Hints& hints);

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
  LaunchOf launch_of_;
  std::vector<PriorModel> priors_;
  std::vector<double>
      shares_;  // of each prior in what is believed at first, and then of the advice
  std::function<double(const Point&)> advised_cost_;
  Covariance covariance_;
  std::optional<Posterior> posterior_;
  std::map<Point, Row> rows_;    // the posterior's points
  std::vector<double> beliefs_;  // for each candidate
};

}  // namespace warptune
