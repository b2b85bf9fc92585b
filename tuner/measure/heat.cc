#include "tuner/measure/heat.h"

#include <algorithm>
#include <cmath>

#include "tuner/measure/sampler.h"
#include "tuner/search/strategy.h"

namespace warptune {
namespace {

constexpr size_t kMostRunnersUp = 64;
constexpr int kHeatRounds = 8;
constexpr size_t kFewestInHeat = 6;
constexpr double kHeatS = 2;
constexpr size_t kMostPromoted = 3;

}  // namespace

std::vector<Point> RunnersUp(const std::vector<Point>& ranking, const std::vector<Point>& finalists,
                             const std::map<Point, v1::Trial>& trials) {
  const double reach_us = kWithinReachRatio * trials.at(ranking.front()).timing().median_us();
  // A disturbed run may have had half of the device.
  const auto optimistic_us = [&](const Point& point) {
    const v1::Timing& timing = trials.at(point).timing();
    return IsDisturbed(timing) ? std::min(timing.min_us(), timing.median_us() / 2)
                               : timing.min_us();
  };
  std::vector<Point> points;
  std::ranges::copy_if(ranking, std::back_inserter(points), [&](const Point& point) {
    return optimistic_us(point) < reach_us && std::ranges::count(finalists, point) == 0;
  });
  std::ranges::stable_sort(points, {}, optimistic_us);
  points.resize(std::min(points.size(), kMostRunnersUp));
  return points;
}

std::vector<Point> RunHeat(Evaluator& evaluator, const Point& leader,
                           std::vector<Point> runners_up) {
  if (evaluator.emulated()) return {};
  // Those whose trials came from elsewhere could take minutes to compile.
  std::erase_if(runners_up, [&](const Point& point) { return !evaluator.IsCached(point); });
  if (runners_up.empty()) return {};
  std::vector<Point> all = runners_up;
  all.push_back(leader);
  evaluator.BuildAll(all);

  // Noise only ever slows a lap down, so each is judged by its best. A failed lap is just no use.
  std::map<Point, double> best_us;
  for (const Point& point : all) best_us[point] = INFINITY;
  const auto lap = [&](const Point& point) {
    const Evaluation result = evaluator.Lap(point);
    if (!result.failure) best_us[point] = std::min(best_us[point], result.timing.median_us());
  };
  const auto keep_best = [&](size_t count) {
    std::ranges::stable_sort(runners_up, {}, [&](const Point& point) { return best_us[point]; });
    runners_up.resize(std::min(runners_up.size(), count));
  };
  const double end_s = evaluator.now_s() + kHeatS;
  for (int round = 0; round < kHeatRounds && evaluator.now_s() < end_s; ++round) {
    // After two laps each, the slower half leaves with each round, and the close ones get the time.
    if (round >= 2) keep_best(std::max(runners_up.size() / 2, kFewestInHeat));
    lap(leader);
    for (const Point& point : runners_up) {
      if (evaluator.now_s() < end_s) lap(point);
    }
  }

  keep_best(kMostPromoted);
  std::erase_if(runners_up, [&](const Point& point) { return best_us[point] >= best_us[leader]; });
  return runners_up;
}

}  // namespace warptune
