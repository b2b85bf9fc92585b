#include "tuner/measure/race.h"

#include <algorithm>

#include "tuner/measure/sampler.h"
#include "tuner/measure/verdict.h"

namespace warptune {
namespace {

constexpr int kMinRounds = 4;
constexpr int kMaxRounds = 24;
constexpr double kRaceS = 3;

struct Runner {
  const BuiltPoint* built;
  Laps laps;
  v1::Timing marks;  // how many samples were disturbed, over all laps
  bool failed = false;

  void AddLap(const v1::Timing& lap) {
    laps.times_us.push_back(lap.median_us());
    marks.set_throttled_samples(marks.throttled_samples() + lap.throttled_samples());
    marks.set_contended_samples(marks.contended_samples() + lap.contended_samples());
  }
};

std::optional<size_t> PositionOf(const std::vector<Runner>& runners,
                                 const std::optional<Point>& point) {
  for (size_t i = 0; i < runners.size(); ++i) {
    if (runners[i].built->point == point) return i;
  }
  return std::nullopt;
}

}  // namespace

v1::Race RunRace(const Space& space, Rig& rig, const Lineup& lineup,
                 const std::function<void(const Point&, const v1::Failure&)>& dropped) {
  std::vector<Runner> runners;
  runners.reserve(lineup.entrants.size());
  for (const BuiltPoint& built : lineup.entrants) {
    runners.push_back({&built, {FormatCandidate(space.ToCandidate(built.point))}});
  }
  // Each round starts with another runner, so that none always follows the same one.
  const auto run_round = [&](Rig::Mode mode, int round) {
    for (size_t i = 0; i < runners.size(); ++i) {
      Runner& runner = runners[(i + round) % runners.size()];
      const internal::Reply reply = rig.Run(mode, *runner.built);
      runner.failed = reply.has_failure();
      if (runner.failed) dropped(runner.built->point, reply.failure());
      if (mode == internal::Run::LAP) runner.AddLap(reply.timing());
    }
    std::erase_if(runners, [](const Runner& runner) { return runner.failed; });
  };

  run_round(internal::Run::VERIFY, 0);
  const int max_rounds = space.problem().device().emulated() ? 1 : kMaxRounds;
  const Stopwatch watch;
  for (int round = 0; round < max_rounds && (round < kMinRounds || watch.elapsed_s() < kRaceS);
       ++round) {
    run_round(internal::Run::LAP, round);
  }

  v1::Race race;
  if (runners.empty()) return race;
  std::vector<Laps> laps;
  laps.reserve(runners.size());
  for (const Runner& runner : runners) laps.push_back(runner.laps);
  const auto incumbent = PositionOf(runners, lineup.incumbent);
  const auto holder = incumbent ? incumbent : PositionOf(runners, lineup.default_point);
  std::swap(runners.front(), runners[ChooseWinner(laps, holder)]);

  for (const Runner& runner : runners) {
    v1::Race::Entrant& entrant = *race.add_entrants();
    *entrant.mutable_candidate() = space.ToCandidate(runner.built->point);
    *entrant.mutable_timing() = Summarize(runner.laps.times_us);
    entrant.mutable_timing()->MergeFrom(runner.marks);
    entrant.set_is_default(runner.built->point == lineup.default_point);
  }
  return race;
}

}  // namespace warptune
