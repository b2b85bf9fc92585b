#pragma once

#include <cmath>
#include <memory>
#include <optional>
#include <string>

#include "tuner/search/hints.h"

namespace warptune {

// What trails the best by less than this may only have met a slow moment. A virtual machine can run
// 1.6 times slower for seconds, with no sign of it but the times.
inline constexpr double kWithinReachRatio = 1.75;

// Decides what to try next. It sees only points and times, so it knows nothing of devices.
// Several suggestions may be awaiting their outcomes, which come in any order. The same seed and
// the same calls give the same suggestions.
class Strategy {
 public:
  virtual ~Strategy() = default;

  // A point that it has neither suggested nor observed; nothing if it has no more.
  virtual std::optional<Point> Suggest() = 0;

  // Gives the outcome of any point, also of one that it did not suggest. A failure has no time.
  virtual void Observe(const Point& point, std::optional<double> time_us) = 0;

  // How many more points it could suggest.
  virtual size_t remaining() const = 0;

  // Whether its suggestions depend on the outcomes, and so are better the later they are asked for.
  virtual bool adaptive() const { return false; }

  // A model's first choice, or else the winner of the closest related problem, if there is one. It
  // need not be tried first.
  virtual std::optional<Point> prior_best() const { return std::nullopt; }

  // The share of the best time that the next trial is expected to save; infinite if it cannot tell.
  virtual double expected_gain() const { return INFINITY; }

  // Whether more trials are unlikely to find anything faster.
  virtual bool converged() const { return false; }
};

enum class StrategyKind { kAuto, kExhaustive, kRandom };

inline std::vector<std::string> StrategyNames() { return {"auto", "exhaustive", "random"}; }

// Throws InvalidInput for an unknown name, or a strategy that cannot search the domain.
StrategyKind ParseStrategy(const std::string& name, const Domain& domain);

// "auto", "exhaustive" or "random". Throws as ParseStrategy does.
std::unique_ptr<Strategy> MakeStrategy(const std::string& name,
                                       std::shared_ptr<const Domain> domain, uint64_t seed,
                                       Hints hints = {});

}  // namespace warptune
