#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "tuner/predict/model.h"
#include "tuner/search/hints.h"
#include "tuner/search/priors.h"

namespace warptune {

// A space of up to so many points is ranked whole.
inline constexpr size_t kMostRankedWhole = 64;

// One problem's configurations, as a model needs to know them.
struct PredictedSpace {
  v1::Context context;
  std::vector<Legend> legends;
  LaunchOf launch_of;  // may be empty
  // It is asked of the most promising points first, and only until enough have passed.
  std::function<bool(const Point&)> is_legal;
  std::vector<Point> suggested;  // to be ranked beside the leaders of similar problems
  std::optional<Point> usual;    // the default
};

struct Prediction {
  std::vector<Point> choices;  // the best first; never empty
  std::vector<double> costs;   // of each: the logarithm of its time over the first's
  double regret;               // the share of the first's time that tuning usually saves
  bool sure;                   // that the first few leave little to gain
};

// Ranks the fastest configurations of similar problems, and gives up to `most` that are legal.
// Nothing if none is, or the model does not cover the problem.
std::optional<Prediction> Predict(const Model& model, const PredictedSpace& space, size_t most);

// The same, for a search. What the space refers to must outlive the advice.
std::optional<Advice> Advise(std::shared_ptr<const Model> model, PredictedSpace space);

}  // namespace warptune
