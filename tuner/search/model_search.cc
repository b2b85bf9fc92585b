#include "tuner/search/model_search.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <numbers>
#include <set>
#include <utility>

#include "tuner/search/surrogate.h"

namespace warptune {
namespace {

constexpr size_t kOpeningPoints = 5;
constexpr size_t kOpeningSample = 64;

// What the pool of candidates starts from.
constexpr size_t kRandomCandidates = 400;
constexpr size_t kCandidatesPerPrior = 20;
constexpr size_t kLeaders = 3;  // the fastest points, whose neighbours are candidates

constexpr size_t kMaxRefitGap = 64;

// After `stall` trials without a gain, all but one in each `period` have to promise a large gain.
// Priors lead quickly to the best that they know of, so what is left to find lies far from it.
struct StallPolicy {
  size_t stall, period;
};
constexpr StallPolicy kColdStallPolicy = {10, 2};
constexpr StallPolicy kWarmStallPolicy = {15, 4};
constexpr double kBoldMargin = 0.8;  // in units of cost

// In a stalled cold search, one trial in so many goes to the least tried kernel that is within
// reach. A model that has seen a few poor settings of a kernel, or a slow moment, would never
// return to it.
constexpr size_t kLeastTriedPeriod = 4;

// A compiled point is taken if it is among the best few, and promises this share of the best gain.
constexpr size_t kCompiledChoices = 16;
constexpr double kCompiledShare = 0.7;

// The search has converged after so many trials without a gain, if none is expected either.
constexpr size_t kColdPatience = 60;
constexpr size_t kWarmPatience = 20;
constexpr size_t kSurePatience = 6;
constexpr double kWorthwhileGain = 0.01;

// The mean of max(0, bar - cost).
double ExpectedGain(double bar, const Posterior::Prediction& cost) {
  const double z = (bar - cost.mean) / cost.deviation;
  if (z < -6) return 1e-12 / -z;  // keeps the order where the formula would give only rounding
  const double density = std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  return cost.deviation * (z * std::erfc(-z / std::numbers::sqrt2) / 2 + density);
}

// Each prior with its fastest first, and no longer than a model can be fitted to.
Hints WithUsablePriors(Hints hints) {
  std::erase_if(hints.priors, [](const Prior& prior) { return prior.empty(); });
  for (Prior& prior : hints.priors) prior = Thin(std::move(prior), kMaxFitted);
  return hints;
}

class ModelSearch final : public Strategy {
 public:
  ModelSearch(std::shared_ptr<const Domain> domain, uint64_t seed, Hints hints)
      : domain_(std::move(domain)),
        random_(seed),
        hints_(WithUsablePriors(std::move(hints))),
        opening_(is_warm() ? WarmOpening() : ColdOpening()) {}

  std::optional<Point> Suggest() override {
    if (remaining() == 0) return std::nullopt;
    std::optional<Point> point = Choose();
    if (point) {
      pending_.insert(*point);
      Take(*point);
    }
    return point;
  }

  void Observe(const Point& point, std::optional<double> time_us) override {
    if (pending_.erase(point) == 0 && taken_.contains(point)) return;
    Take(point);
    observations_.push_back({point, time_us});
    const bool gained = time_us && *time_us < last_gain_us_ * (1 - kWorthwhileGain);
    if (gained) last_gain_us_ = *time_us;
    quiet_ = gained ? 0 : quiet_ + 1;
  }

  size_t remaining() const override {
    const size_t size = domain_->size().value_or(SIZE_MAX / 2);
    return size - std::min(size, taken_.size());
  }

  bool adaptive() const override { return true; }

  std::optional<Point> prior_best() const final {
    return hints_.advice ? hints_.advice->first_choices.front() : ClosestWinner();
  }

  double expected_gain() const override { return expected_gain_; }

  bool converged() const override {
    if (!std::isfinite(last_gain_us_) || expected_gain_ >= kWorthwhileGain) return false;
    if (hints_.advice && hints_.advice->sure) return quiet_ >= kSurePatience;
    size_t known_elsewhere = 0;
    for (const Prior& prior : priors_) known_elsewhere += prior.size();
    if (known_elsewhere >= kColdPatience) return quiet_ >= kWarmPatience;
    // One slow moment can make a cold model write off a whole kernel. If the rest of the space is
    // no more than the trials spent on being sure, it is worth as many again to try it.
    return remaining() > kColdPatience && quiet_ >= kColdPatience;
  }

 private:
  struct Candidate {
    Point point;
    bool taken;
    bool fits;
    bool expanded = false;  // whether its neighbours are in the pool
  };

  bool is_warm() const { return !priors_.empty() || hints_.advice; }

  bool Fits(const Point& point) const {
    if (!hints_.launch_of || !hints_.fits) return true;
    const std::optional<LaunchSize> launch = hints_.launch_of(point);
    return !launch || hints_.fits(*launch);
  }

  // The closest problem's winner, or its runner-up if that is not legal here.
  std::optional<Point> ClosestWinner() const {
    if (priors_.empty()) return std::nullopt;
    for (const auto& [point, time_us] : priors_.front()) {
      if (time_us && domain_->Contains(point)) return point;
    }
    return std::nullopt;
  }

  // Those of a sample that best suit the preference.
  std::deque<Point> ColdOpening() {
    const Encoder encoder(domain_->kernels());
    const bool on_gpu = hints_.preference == ValuePreference::kPowersOfTwo;
    std::multimap<double, Point> by_penalty;
    for (Point& point : domain_->Sample(kOpeningSample, random_)) {
      if (!Fits(point)) continue;
      const double penalty = encoder.CountUnpreferred(point, hints_.preference) +
                             (on_gpu ? OddnessOf(hints_.launch_of, point) : 0);
      by_penalty.emplace(penalty, std::move(point));
    }
    std::deque<Point> opening;
    for (const auto& entry : by_penalty) {
      if (opening.size() < kOpeningPoints) opening.push_back(entry.second);
    }
    return opening;
  }

  std::deque<Point> WarmOpening() const {
    std::deque<Point> opening;
    if (const auto& advice = hints_.advice) {
      opening.assign(advice->first_choices.begin(), advice->first_choices.end());
    }
    if (const std::optional<Point> point = ClosestWinner()) opening.push_back(*point);
    return opening;
  }

  void Take(const Point& point) {
    taken_.insert(point);
    if (pool_.empty()) return;
    surrogate_->Include(point);
    if (const auto found = places_.find(point); found != places_.end()) {
      pool_[found->second].taken = true;
    }
  }

  std::optional<Point> Choose() {
    for (; !opening_.empty(); opening_.pop_front()) {
      if (!taken_.contains(opening_.front())) return opening_.front();
    }
    if (pool_.empty() || observations_.size() >= refit_at_) Refit();
    const CostScale scale(observations_);
    surrogate_->Update(observations_, scale);
    SortByTime(observations_);
    for (size_t i = 0; i < std::min(kLeaders, observations_.size()); ++i) {
      Expand(Enter(observations_[i].point));
    }
    // The way to a better launch often leads through two parameters, such as a tile and its
    // threads.
    if (hints_.launch_of && !observations_.empty()) {
      for (const Point& point : DiagonalNeighbours(*domain_, observations_[0].point)) Enter(point);
    }
    if (std::ranges::all_of(pool_, &Candidate::taken)) {
      // So many distinct points cannot all have been taken.
      for (const Point& point : domain_->Sample(taken_.size() + kRandomCandidates, random_)) {
        if (!taken_.contains(point)) Enter(point);
      }
    }

    const auto [stall, period] = is_warm() ? kWarmStallPolicy : kColdStallPolicy;
    const bool bold = quiet_ >= stall && taken_.size() % period != 1;
    const bool stalled = !is_warm() && quiet_ >= stall;
    if (stalled && taken_.size() % kLeastTriedPeriod == 0) {
      if (auto point = BestOfLeastTriedKernel(scale.best())) return point;
    }
    const std::vector<double> gains = Climb(scale.best() - (bold ? kBoldMargin : 0));
    if (gains.empty() || *std::ranges::max_element(gains) < 0) return std::nullopt;
    if (!bold) expected_gain_ = *std::ranges::max_element(gains) * scale.unit();
    return pool_[Pick(gains)].point;
  }

  // Nothing if no other kernel has had more trials, or it has no candidate left.
  std::optional<Point> BestOfLeastTriedKernel(double bar) {
    std::map<uint32_t, size_t> trials;
    for (const Point& point : taken_) ++trials[point.kernel];
    const Observation &leader = observations_.front(), *least_tried = &leader;
    for (const Observation& seen : observations_) {
      const bool in_reach = seen.time_us && seen.time_us < *leader.time_us * kWithinReachRatio;
      if (in_reach && trials[seen.point.kernel] < trials[least_tried->point.kernel])
        least_tried = &seen;
    }
    const auto has_more = [&](const auto& other) {
      return other.second > trials.at(least_tried->point.kernel);
    };
    if (std::ranges::none_of(trials, has_more)) return std::nullopt;

    Expand(Enter(least_tried->point));
    std::vector<double> gains = Climb(bar);
    for (size_t i = 0; i < gains.size(); ++i) {
      if (pool_[i].point.kernel != least_tried->point.kernel) gains[i] = -1;
    }
    if (*std::ranges::max_element(gains) < 0) return std::nullopt;
    return pool_[Pick(gains)].point;
  }

  // Each candidate's expected gain over `bar`; -1 if it is taken, and 0 if it cannot fit. The pool
  // grows around its most promising member, until that has no better neighbour.
  std::vector<double> Climb(double bar) {
    std::vector<double> gains;
    while (gains.size() < pool_.size()) {
      for (size_t i = gains.size(); i < pool_.size(); ++i) {
        const Candidate& candidate = pool_[i];
        gains.push_back(candidate.taken  ? -1
                        : candidate.fits ? ExpectedGain(bar, surrogate_->Predict(i))
                                         : 0);
      }
      Expand(std::ranges::max_element(gains) - gains.begin());
    }
    return gains;
  }

  size_t Pick(std::vector<double> gains) const {
    const size_t best = std::ranges::max_element(gains) - gains.begin();
    const double enough = gains[best] * kCompiledShare;
    for (size_t tried = 0; hints_.is_compiled && tried < kCompiledChoices; ++tried) {
      const size_t next = std::ranges::max_element(gains) - gains.begin();
      if (gains[next] < enough) break;
      if (hints_.is_compiled(pool_[next].point)) return next;
      gains[next] = -1;
    }
    return best;
  }

  void Refit() {
    // Fitting the priors takes a while, so it waits until the opening is under way.
    if (!surrogate_) surrogate_.emplace(domain_->kernels(), hints_);
    refit_at_ = observations_.size() + std::min(observations_.size() / 4 + 1, kMaxRefitGap);
    surrogate_->Refit(observations_, {pending_.begin(), pending_.end()});
    pool_.clear();
    places_.clear();
    for (const Point& point : domain_->Sample(kRandomCandidates, random_)) Enter(point);
    for (const Prior& prior : priors_) {
      for (size_t i = 0; i < std::min(kCandidatesPerPrior, prior.size()); ++i) {
        if (domain_->Contains(prior[i].point)) Enter(prior[i].point);
      }
    }
  }

  // Its place in the pool.
  size_t Enter(const Point& point) {
    const auto [entry, fresh] = places_.try_emplace(point, pool_.size());
    if (fresh) {
      pool_.push_back({point, taken_.contains(point), Fits(point)});
      surrogate_->AddCandidate(point);
    }
    return entry->second;
  }

  void Expand(size_t place) {
    if (std::exchange(pool_[place].expanded, true)) return;
    for (const Point& point : Neighbours(*domain_, pool_[place].point, random_)) Enter(point);
  }

  std::shared_ptr<const Domain> domain_;
  Random random_;
  const Hints hints_;
  const std::vector<Prior>& priors_ = hints_.priors;
  std::optional<Surrogate> surrogate_;
  std::deque<Point> opening_;

  std::vector<Observation> observations_;
  std::set<Point> pending_;  // suggested, and not yet observed
  std::set<Point> taken_;    // suggested or observed
  size_t refit_at_ = 0;

  std::vector<Candidate> pool_;  // in the surrogate's order
  std::map<Point, size_t> places_;

  double last_gain_us_ = INFINITY;
  size_t quiet_ = 0;                 // trials since then
  double expected_gain_ = INFINITY;  // of the most promising candidate, as a share of the best time
};

}  // namespace

std::unique_ptr<Strategy> MakeModelSearch(std::shared_ptr<const Domain> domain, uint64_t seed,
                                          Hints hints) {
  return std::make_unique<ModelSearch>(std::move(domain), seed, std::move(hints));
}

}  // namespace warptune
