#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tuner/search/space.h"

namespace warptune {

// Decides what to try next. It sees only points and times, so it knows nothing of devices.
// Several suggestions may be awaiting their outcomes, which come in any order.
class Strategy {
 public:
  virtual ~Strategy() = default;

  // A point that it has neither suggested nor observed; nothing if it has no more.
  virtual std::optional<Point> Suggest() = 0;

  // Gives the outcome of any point, also of one that it did not suggest. A failure has no time.
  virtual void Observe(const Point& point, std::optional<double> time_us) = 0;

  // How many more points it could suggest.
  virtual size_t remaining() const = 0;
};

// "auto", "exhaustive" or "random". Throws InvalidInput for any other name or an empty space.
std::unique_ptr<Strategy> MakeStrategy(const std::string& name, const Space& space, uint64_t seed);

}  // namespace warptune
