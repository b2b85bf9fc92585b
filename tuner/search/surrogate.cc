#include "tuner/search/surrogate.h"

namespace warptune {
namespace {

constexpr size_t kMaxModelled = 256;
constexpr int kFitSteps = 8;

// In units of cost.
constexpr double kUnevenCost = 0.2;      // of a value that is no power of two, if there is no prior
constexpr double kPriorSlope = 0.6;      // how far the priors' mean is believed
constexpr double kSlopeDeviation = 0.4;  // how far the observations may move each prior's slope

}  // namespace

Surrogate::Surrogate(const std::vector<Axes>& kernels, const std::vector<Prior>& priors,
                     ValuePreference preference)
    : encoder_(kernels), preference_(preference), covariance_(encoder_.kinds()) {
  if (priors.empty()) return;
  for (const Prior& prior : priors) priors_.emplace_back(prior, encoder_);
  std::vector<const Covariance*> fitted;
  fitted.reserve(priors_.size());
  for (const PriorModel& prior : priors_) fitted.push_back(&prior.covariance());
  covariance_.Expect(fitted);
}

Surrogate::Described Surrogate::Describe(const Point& point) const {
  Features features = encoder_.Encode(point);
  if (priors_.empty()) {
    // The middle of a list is a good place to start, but its ends are often the best.
    const int uneven = preference_ == ValuePreference::kPowersOfTwo
                           ? encoder_.CountUnpreferred(point, preference_)
                           : 0;
    return {std::move(features), kUnevenCost * uneven};
  }
  double mean = 0;
  std::vector<double> trends;
  trends.reserve(priors_.size());
  for (const PriorModel& prior : priors_) {
    const double cost = prior.Predict(features);
    mean += cost / static_cast<double>(priors_.size());
    trends.push_back(kSlopeDeviation * cost);
  }
  features.trends = std::move(trends);
  return {std::move(features), kPriorSlope * mean};
}

void Surrogate::Refit(const std::vector<Observation>& observations,
                      const std::vector<Point>& pending) {
  const CostScale scale(observations);
  std::vector<Features> points;
  std::vector<double> costs;
  for (const auto& [point, time_us] : Thin(observations, kMaxFitted)) {
    auto [features, belief] = Describe(point);
    points.push_back(std::move(features));
    costs.push_back(scale(time_us) - belief);
  }
  if (points.size() > 1) covariance_.Fit(points, costs, kFitSteps);

  posterior_.emplace(covariance_);
  rows_.clear();
  beliefs_.clear();
  for (const Observation& observation : Thin(observations, kMaxModelled))
    Include(observation.point);
  for (const Point& point : pending) Include(point);
}

void Surrogate::Include(const Point& point) {
  if (rows_.contains(point)) return;
  auto [features, belief] = Describe(point);
  rows_.emplace(point, Row{rows_.size(), belief});
  posterior_->AddPoint(std::move(features));
}

void Surrogate::Update(const std::vector<Observation>& observations, const CostScale& scale) {
  std::vector<std::optional<double>> costs(rows_.size());
  for (const auto& [point, time_us] : observations) {
    if (const auto row = rows_.find(point); row != rows_.end()) {
      costs[row->second.index] = scale(time_us) - row->second.belief;
    }
  }
  posterior_->SetCosts(costs);
}

void Surrogate::AddCandidate(const Point& point) {
  auto [features, belief] = Describe(point);
  beliefs_.push_back(belief);
  posterior_->AddCandidate(std::move(features));
}

Posterior::Prediction Surrogate::Predict(size_t candidate) {
  const auto [mean, deviation] = posterior_->Predict(candidate);
  return {mean + beliefs_[candidate], deviation};
}

}  // namespace warptune
