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

// A time that is no use if the lap failed; the candidate's trial stands.
double LapUs(WorkerRunner& runner, const BuiltPoint& built) {
  const internal::Reply reply = runner.Run(internal::Run::LAP, built);
  return reply.has_failure() ? INFINITY : reply.timing().median_us();
}

}  // namespace

std::vector<Point> RunnersUp(const std::vector<Point>& ranking, const std::vector<Point>& finalists,
                             const std::map<Point, v1::Trial>& trials) {
  const double reach_us = kWithinReachRatio * trials.at(ranking.front()).timing().median_us();
  // A disturbed run may have had half of the device.
  const auto hope_us = [&](const Point& point) {
    const v1::Timing& timing = trials.at(point).timing();
    return IsDisturbed(timing) ? std::min(timing.min_us(), timing.median_us() / 2)
                               : timing.min_us();
  };
  std::vector<Point> points;
  std::ranges::copy_if(ranking, std::back_inserter(points), [&](const Point& point) {
    return hope_us(point) < reach_us && std::ranges::count(finalists, point) == 0;
  });
  std::ranges::stable_sort(points, {}, hope_us);
  points.resize(std::min(points.size(), kMostRunnersUp));
  return points;
}

std::vector<BuiltPoint> RunHeat(WorkerRunner& runner, const BuiltPoint& leader,
                                std::vector<BuiltPoint> runners_up) {
  // Noise only ever slows a lap down, so each is judged by its best.
  std::map<Point, double> best_us;
  const auto lap = [&](const BuiltPoint& built) {
    const double time_us = LapUs(runner, built);
    double& known_us = best_us.try_emplace(built.point, time_us).first->second;
    known_us = std::min(known_us, time_us);
  };
  const auto keep_best = [&](size_t count) {
    std::erase_if(runners_up,
                  [&](const BuiltPoint& built) { return !best_us.contains(built.point); });
    std::ranges::sort(runners_up, {},
                      [&](const BuiltPoint& built) { return best_us[built.point]; });
    runners_up.resize(std::min(runners_up.size(), count));
  };
  const Stopwatch watch;
  for (int round = 0; round < kHeatRounds && !runners_up.empty(); ++round) {
    // After two laps each, the slower half leaves with each round, and the close ones get the time.
    if (round >= 2) keep_best(std::max(runners_up.size() / 2, kFewestInHeat));
    lap(leader);
    for (const BuiltPoint& built : runners_up) {
      if (watch.elapsed_s() < kHeatS) lap(built);
    }
    if (watch.elapsed_s() >= kHeatS) break;
  }

  keep_best(kMostPromoted);
  std::erase_if(runners_up, [&](const BuiltPoint& built) {
    return best_us[built.point] >= best_us[leader.point];
  });
  return runners_up;
}

}  // namespace warptune
