#include "tuner/search/surrogate.h"

#include <algorithm>
#include <numeric>

namespace warptune {
namespace {

constexpr size_t kMaxModelled = 256;
constexpr int kFitSteps = 8;

// In units of cost.
constexpr double kUnevenCost = 0.2;      // of a value that is no power of two, if there is no prior
constexpr double kOddLaunchCost = 1.5;   // of a unit of oddness, likewise
constexpr double kPriorSlope = 0.6;      // how far the priors' mean is believed
constexpr double kSlopeDeviation = 0.4;  // how far the observations may move each prior's slope
constexpr double kWorstAdvised = 3;

constexpr double kAdvisedUnit = 0.2;  // what a unit of cost is taken to add to a time's logarithm

// A prior that is twice as remote as the closest counts for about a quarter of that.
std::vector<double> SharesOf(const Hints& hints) {
  std::vector<double> shares(hints.priors.size() + (hints.advice ? 1 : 0), 1);
  for (size_t i = 0; i < std::min(hints.priors.size(), hints.remoteness.size()); ++i) {
    shares[i] = std::pow((0.5 + hints.remoteness.front()) / (0.5 + hints.remoteness[i]), 2);
  }
  const double sum = std::reduce(shares.begin(), shares.end());
  for (double& share : shares) share /= sum;
  return shares;
}

}  // namespace

Surrogate::Surrogate(const std::vector<Axes>& kernels, const Hints& hints)
    : encoder_(kernels, hints.launch_of),
      preference_(hints.preference),
      launch_of_(hints.launch_of),
      shares_(SharesOf(hints)),
      advised_cost_(hints.advice ? hints.advice->cost : nullptr),
      covariance_(encoder_.kinds()) {
  if (hints.priors.empty()) return;
  for (const Prior& prior : hints.priors) priors_.emplace_back(prior, encoder_);
  std::vector<const Covariance*> fitted;
  fitted.reserve(priors_.size());
  for (const PriorModel& prior : priors_) fitted.push_back(&prior.covariance());
  covariance_.Expect(fitted);
}

Surrogate::Described Surrogate::Describe(const Point& point) const {
  Features features = encoder_.Encode(point);
  std::vector<double> costs;
  costs.reserve(priors_.size() + 1);
  for (const PriorModel& prior : priors_) costs.push_back(prior.Predict(features));
  if (advised_cost_) costs.push_back(std::min(advised_cost_(point) / kAdvisedUnit, kWorstAdvised));
  if (costs.empty()) {
    // The middle of a list is a good place to start, but its ends are often the best.
    if (preference_ != ValuePreference::kPowersOfTwo) return {std::move(features), 0};
    return {std::move(features), kUnevenCost * encoder_.CountUnpreferred(point, preference_) +
                                     kOddLaunchCost * OddnessOf(launch_of_, point)};
  }
  double mean = 0;
  for (size_t i = 0; i < costs.size(); ++i) {
    mean += shares_[i] * costs[i];
    features.trends.push_back(kSlopeDeviation * costs[i] * std::sqrt(shares_[i] / shares_[0]));
  }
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
