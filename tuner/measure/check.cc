#include "tuner/measure/check.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "tuner/measure/lease.h"
#include "tuner/search/strategy.h"

namespace warptune {

std::vector<Point> CoveringPoints(const Space& space, size_t budget, uint64_t seed) {
  std::vector<Point> chosen = space.KernelDefaults();
  const auto shuffled = MakeStrategy("random", space.ToDomain(), seed);
  for (const Point& point : chosen) shuffled->Observe(point, std::nullopt);
  std::vector<Point> rest;
  while (auto point = shuffled->Suggest()) rest.push_back(std::move(*point));

  std::set<std::tuple<uint32_t, size_t, uint32_t>> covered;  // kernel, parameter, value
  const auto cover = [&](const Point& point) {
    for (size_t i = 0; i < point.digits.size(); ++i)
      covered.emplace(point.kernel, i, point.digits[i]);
  };
  const auto novelty = [&](const Point& point) {
    int fresh = 0;
    for (size_t i = 0; i < point.digits.size(); ++i) {
      fresh += !covered.contains({point.kernel, i, point.digits[i]});
    }
    return fresh;
  };
  std::ranges::for_each(chosen, cover);
  while (!rest.empty()) {
    const auto best = std::ranges::max_element(rest, {}, novelty);
    if (novelty(*best) == 0) break;
    cover(chosen.emplace_back(std::move(*best)));
    rest.erase(best);
  }
  if (budget == 0) return chosen;
  chosen.insert(chosen.end(), rest.begin(), rest.end());
  chosen.resize(std::min(budget, chosen.size()));
  return chosen;
}

void Check(const Space& space, const std::vector<Point>& points, CompilePool& pool,
           Timeouts timeouts, const Checked& checked, const std::stop_token& stop) {
  const v1::Device& device = space.problem().device();
  const UniqueFd lease = device.emulated() ? UniqueFd() : LeaseDevice(device, [] {}, stop);
  WorkerRunner runner(space.problem(), pool, timeouts, [] {}, stop);
  BuildStream builds(pool, space, kDefaultCompileTimeoutS);
  for (auto next = points.begin(); next != points.end() || builds.pending() > 0;) {
    while (next != points.end() && !builds.full()) builds.Add(*next++);
    const std::optional<BuiltPoint> built = builds.Next(stop);
    if (!built) continue;
    const internal::Reply reply = runner.Run(internal::Run::VERIFY, *built);
    v1::Trial trial;
    *trial.mutable_candidate() = space.ToCandidate(built->point);
    if (reply.has_failure()) *trial.mutable_failure() = reply.failure();
    checked(trial, PerformanceWarning::Reported(built->build.binary.log()));
  }
}

}  // namespace warptune
