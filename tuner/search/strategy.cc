#include "tuner/search/strategy.h"

#include <algorithm>
#include <set>

namespace warptune {
namespace {

// Stands in for a space that is too large to list.
constexpr size_t kSampledPoints = 20'000;

// Suggests points in an order that is fixed beforehand.
class FixedOrder final : public Strategy {
 public:
  explicit FixedOrder(std::vector<Point> points) : points_(std::move(points)) {}

  std::optional<Point> Suggest() override {
    while (next_ < points_.size()) {
      if (const Point& point = points_[next_++]; seen_.insert(point).second) return point;
    }
    return std::nullopt;
  }

  void Observe(const Point& point, std::optional<double> /*time_us*/) override {
    seen_.insert(point);
  }

  size_t remaining() const override {
    return points_.size() - std::min(points_.size(), seen_.size());
  }

 private:
  std::vector<Point> points_;
  std::set<Point> seen_;
  size_t next_ = 0;
};

}  // namespace

std::unique_ptr<Strategy> MakeStrategy(const std::string& name, const Space& space, uint64_t seed) {
  const std::vector<std::string> names = {"auto", "exhaustive", "random"};
  const bool exhaustive = names[FindName("strategy", name, names)] == "exhaustive";
  std::optional<std::vector<Point>> points = space.List();
  if (exhaustive) {
    if (!points) throw InvalidInput("the space is too large for an exhaustive search");
    return std::make_unique<FixedOrder>(std::move(*points));
  }
  Random random(seed);
  if (!points) return std::make_unique<FixedOrder>(space.Sample(kSampledPoints, random));
  for (size_t left = points->size(); left > 1; --left) {
    std::swap((*points)[left - 1], (*points)[random.Below(left)]);
  }
  return std::make_unique<FixedOrder>(std::move(*points));
}

}  // namespace warptune
