#include "tuner/search/strategy.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "expr/setting.h"
#include "tuner/search/model_search.h"

namespace warptune {
namespace {

// Up to here, a model would save too few trials to be worth missing the best point.
constexpr size_t kMaxEnumeratedPoints = 32;

// Stands in for a space that is too large to list.
constexpr size_t kSampledPoints = 20'000;

// Suggests points in an order that is fixed beforehand.
class FixedOrder final : public Strategy {
 public:
  FixedOrder(std::vector<Point> points, size_t distinct)
      : points_(std::move(points)), distinct_(distinct) {}

  std::optional<Point> Suggest() override {
    while (next_ < points_.size()) {
      if (const Point& point = points_[next_++]; seen_.insert(point).second) return point;
    }
    return std::nullopt;
  }

  void Observe(const Point& point, std::optional<double> /*time_us*/) override {
    seen_.insert(point);
  }

  size_t remaining() const override { return distinct_ - std::min(distinct_, seen_.size()); }

 private:
  std::vector<Point> points_;
  size_t distinct_;
  std::set<Point> seen_;
  size_t next_ = 0;
};

std::vector<Point> WinnersOf(std::vector<Prior> priors, const Domain& domain) {
  std::vector<Point> winners;
  for (Prior& prior : priors) {
    SortByTime(prior);
    if (!prior.empty() && domain.Contains(prior[0].point)) winners.push_back(prior[0].point);
  }
  return winners;
}

}  // namespace

StrategyKind ParseStrategy(const std::string& name, const Domain& domain) {
  const auto kind = static_cast<StrategyKind>(FindName("strategy", name, StrategyNames()));
  if (kind == StrategyKind::kExhaustive && !domain.size()) {
    throw InvalidInput("the space is too large for an exhaustive search");
  }
  return kind;
}

std::unique_ptr<Strategy> MakeStrategy(const std::string& name,
                                       std::shared_ptr<const Domain> domain, uint64_t seed,
                                       Hints hints) {
  const StrategyKind kind = ParseStrategy(name, *domain);
  const std::optional<size_t> size = domain->size();
  const bool sure = hints.advice && hints.advice->sure;
  if (kind == StrategyKind::kAuto && (size.value_or(SIZE_MAX) > kMaxEnumeratedPoints || sure)) {
    return MakeModelSearch(std::move(domain), seed, std::move(hints));
  }

  Random random(seed);
  std::vector<Point> points = domain->Sample(size.value_or(kSampledPoints), random);
  const size_t distinct = points.size();
  if (kind == StrategyKind::kExhaustive) std::ranges::sort(points);
  if (kind == StrategyKind::kAuto) {
    const std::vector<Point> winners = WinnersOf(std::move(hints.priors), *domain);
    points.insert(points.begin(), winners.begin(), winners.end());
    const std::vector<Point> advised = hints.advice.value_or(Advice()).first_choices;
    points.insert(points.begin(), advised.begin(), advised.end());
  }
  return std::make_unique<FixedOrder>(std::move(points), distinct);
}

}  // namespace warptune
