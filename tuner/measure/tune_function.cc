#include "tuner/measure/tune_function.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "base/digest.h"
#include "tuner/measure/function_evaluator.h"
#include "tuner/measure/held_failures.h"

namespace warptune {
namespace {

// Where each candidate has to be built, trials are dear, and their number goes with the square root
// of the space's size. Elsewhere only time is short.
struct FunctionLimits {
  double time_s;
  double fewest_builds, builds_per_root;
};
constexpr FunctionLimits kColdLimits = {10, 20, 2.5}, kWarmLimits = {3, 12, 1.6},
                         kSureLimits = {1, 8, 0};
constexpr double kLargestCountedSpace = 2500;
constexpr double kLongestSearchWithBuildsS = 120;

constexpr size_t kVoterSample = 2000;

void SetUsualLimits(const Space& space, const FunctionLimits& limits, size_t known,
                    v1::TuneRequest& request) {
  request.set_time_s(request.build_threads() == 0 ? limits.time_s : kLongestSearchWithBuildsS);
  if (request.build_threads() == 0) return;
  const double size = std::min(space.kernels().front().CountLegal().value, kLargestCountedSpace);
  const double builds = std::max(limits.fewest_builds, limits.builds_per_root * std::sqrt(size));
  request.set_budget(known + static_cast<uint32_t>(builds));
}

// The default, and then in an order that is random but the same for every problem, so that each is
// built only once. Those that are known to fail have no vote.
std::vector<Point> ChooseVoters(const Space& space, const std::set<Point>& failed) {
  std::map<std::string, Point> shuffled;
  if (const std::optional<Point> usual = space.Default()) shuffled[""] = *usual;
  Random random(0);
  for (Point& point : space.Sample(kVoterSample, random)) {
    if (shuffled.contains("") && point == shuffled.at("")) continue;
    shuffled.emplace(Digest(FormatCandidate(space.ToCandidate(point))), point);
  }
  std::vector<Point> voters;
  for (auto& [digest, point] : shuffled) {
    if (voters.size() < Majority::kMostVoters && !failed.contains(point)) voters.push_back(point);
  }
  return voters;
}

// The verified winner, if the space lacks some that agreed with it. A vote of the rest would give
// new configurations more weight than they have in the caller's whole list.
std::optional<Point> ElectedByOthers(const Space& space, const History& history) {
  if (!history.race || history.race->unverified()) return std::nullopt;
  const v1::Candidate& winner = history.race->entrants(0).candidate();
  const bool lacks_some = std::ranges::any_of(history.trials, [&](const v1::Trial& trial) {
    return trial.has_timing() && trial.candidate().kernel_key() == winner.kernel_key() &&
           !space.Find(trial.candidate());
  });
  return lacks_some ? space.Find(winner) : std::nullopt;
}

}  // namespace

v1::Race TuneFunction(const Space& space, Strategy& strategy, v1::TuneRequest request,
                      const History& history, const FunctionCaller& caller, CompilePool& pool,
                      const Listener& listener, const std::stop_token& stop) {
  std::set<Point> passed, failed;
  for (const v1::Trial& trial : history.trials) {
    const std::optional<Point> point = space.Find(trial.candidate());
    if (!point || request.retune()) continue;
    (trial.has_timing() ? failed : passed).erase(*point);
    (trial.has_timing() ? passed : failed).insert(*point);
  }
  if (request.budget() == 0 && request.time_s() == 0 && request.strategy() != "exhaustive") {
    const FunctionLimits& limits = caller.sure                      ? kSureLimits
                                   : caller.warm || !passed.empty() ? kWarmLimits
                                                                    : kColdLimits;
    SetUsualLimits(space, limits, passed.size() + failed.size(), request);
  }

  const auto known = [&](const Point& point) -> std::optional<v1::Failure> {
    if (request.has_capture() || request.retune() || passed.contains(point)) return std::nullopt;
    return caller.crash_elsewhere(space.ToCandidate(point));
  };
  const auto note = [&](const Point& point, const v1::Failure& failure) {
    v1::Fact fact;
    *fact.mutable_trial()->mutable_candidate() = space.ToCandidate(point);
    *fact.mutable_trial()->mutable_failure() = failure;
    listener.fact(std::move(fact));
  };
  const std::unique_ptr<FunctionRunner> runner = request.has_capture()
                                                     ? RunOnCapture(space, pool, request, stop)
                                                     : RunInCaller(space, caller.ask, request);
  Majority::Voters voters{ChooseVoters(space, failed),
                          request.retune() ? std::nullopt : ElectedByOthers(space, history)};
  FunctionEvaluator evaluator(space, *runner, caller.ask, request, std::move(voters),
                              {known, note});

  HeldFailures facts(listener, !passed.empty());
  std::optional<v1::Race> new_race;
  const auto record = [&](v1::Fact fact) {
    if (fact.has_race()) {
      v1::Race& race = *fact.mutable_race();
      race.set_unverified(!evaluator.verifies());
      // Whatever limits a function's caller sets are its usual ones.
      race.mutable_search()->set_stage(std::max(race.search().stage(), v1::SearchExtent::USUAL));
      new_race = race;
    }
    facts.Add(std::move(fact));
  };
  const v1::Race race = RunSession(space, strategy, evaluator, request, request, history,
                                   {record, listener.progress});
  return new_race.value_or(race);
}

}  // namespace warptune
