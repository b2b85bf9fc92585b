#include "tuner/measure/race.h"

#include <algorithm>

#include "tuner/measure/sampler.h"
#include "tuner/measure/verdict.h"

namespace warptune {
namespace {

constexpr int kMinRounds = 4;
constexpr int kMaxRounds = 24;
constexpr double kRaceS = 3;

// Disturbed rounds are run again, this many at most, and are left out if enough others remain.
constexpr int kSpareRounds = 24;

struct Runner {
  const BuiltPoint* built;
  Laps laps;
  v1::Timing marks;  // how many samples were disturbed, over all laps
  bool failed = false;
  std::vector<bool> disturbed;  // for each lap

  void AddLap(const v1::Timing& lap) {
    laps.times_us.push_back(lap.median_us());
    disturbed.push_back(IsDisturbed(lap));
    marks.set_throttled_samples(marks.throttled_samples() + lap.throttled_samples());
    marks.set_contended_samples(marks.contended_samples() + lap.contended_samples());
  }

  void KeepOnly(const std::vector<int>& rounds) {
    const std::vector<double> all_us = std::exchange(laps.times_us, {});
    for (const int round : rounds) laps.times_us.push_back(all_us[round]);
  }

  // Lets its clean laps, if it has any, stand in for the others.
  void PatchDisturbedLaps() {
    std::vector<double> clean_us;
    for (size_t lap = 0; lap < disturbed.size(); ++lap) {
      if (!disturbed[lap]) clean_us.push_back(laps.times_us[lap]);
    }
    for (size_t lap = 0; lap < disturbed.size() && !clean_us.empty(); ++lap) {
      if (disturbed[lap]) laps.times_us[lap] = Summarize(clean_us).median_us();
    }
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

v1::Race RunRace(const Space& space, WorkerRunner& worker, const Lineup& lineup,
                 const std::function<void(const Point&, const v1::Failure&)>& dropped) {
  std::vector<Runner> runners;
  runners.reserve(lineup.entrants.size());
  for (const BuiltPoint& built : lineup.entrants) {
    runners.push_back({&built, {FormatCandidate(space.ToCandidate(built.point))}});
  }
  std::vector<int> clean_rounds;
  // Each round starts with another runner, so that none always follows the same one.
  const auto run_round = [&](WorkerRunner::Mode mode, int round) {
    bool clean = mode == internal::Run::LAP;
    for (size_t i = 0; i < runners.size(); ++i) {
      Runner& runner = runners[(i + round) % runners.size()];
      const internal::Reply reply = worker.Run(mode, *runner.built);
      runner.failed = reply.has_failure();
      if (runner.failed) dropped(runner.built->point, reply.failure());
      if (mode == internal::Run::LAP) runner.AddLap(reply.timing());
      if (!runner.failed && IsDisturbed(reply.timing())) clean = false;
    }
    if (clean) clean_rounds.push_back(round);
    std::erase_if(runners, [](const Runner& runner) { return runner.failed; });
  };

  run_round(internal::Run::VERIFY, 0);
  const Stopwatch watch;
  const auto goes_on = [&](int round) {
    if (space.problem().device().emulated()) return round == 0;
    if (std::ssize(clean_rounds) == kMaxRounds || round == kMaxRounds + kSpareRounds) return false;
    // A device that is quiet now and then is worth twice the time.
    const bool patchy = !clean_rounds.empty() && std::ssize(clean_rounds) < round / 2;
    return round < kMinRounds || watch.elapsed_s() < (patchy ? 2 : 1) * kRaceS;
  };
  for (int round = 0; goes_on(round); ++round) run_round(internal::Run::LAP, round);
  for (Runner& runner : runners) {
    std::ssize(clean_rounds) >= kMinRounds ? runner.KeepOnly(clean_rounds)
                                           : runner.PatchDisturbedLaps();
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
