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

struct Entrant {
  Point point;
  std::vector<v1::Timing> laps = {};  // one for each round
  bool failed = false;

  // Those of the clean rounds. If they are too few, those of all rounds, where its own clean laps
  // stand in for the others.
  std::vector<double> CountedTimes(const std::vector<int>& clean_rounds) const {
    std::vector<double> counted_us, clean_us;
    if (std::ssize(clean_rounds) >= kMinRounds) {
      for (const int round : clean_rounds) counted_us.push_back(laps[round].median_us());
      return counted_us;
    }
    for (const v1::Timing& lap : laps) {
      if (!IsDisturbed(lap)) clean_us.push_back(lap.median_us());
    }
    for (const v1::Timing& lap : laps) {
      const bool replaced = IsDisturbed(lap) && !clean_us.empty();
      counted_us.push_back(replaced ? Summarize(clean_us).median_us() : lap.median_us());
    }
    return counted_us;
  }

  // Of those times, marked with the disturbed samples of all its laps.
  v1::Timing Summary(const std::vector<double>& counted_us) const {
    v1::Timing timing = Summarize(counted_us);
    for (const v1::Timing& lap : laps) {
      timing.set_throttled_samples(timing.throttled_samples() + lap.throttled_samples());
      timing.set_contended_samples(timing.contended_samples() + lap.contended_samples());
    }
    return timing;
  }
};

v1::Race JudgeRace(const ConfigSpace& space, const std::vector<Entrant>& entrants,
                   const std::vector<int>& clean_rounds, const std::optional<Point>& incumbent) {
  const std::optional<Point> default_point = space.Default();
  v1::Race race;
  std::vector<Laps> laps;
  std::optional<size_t> to_beat;
  for (const Entrant& entrant : entrants) {
    v1::Race::Entrant& result = *race.add_entrants();
    *result.mutable_candidate() = space.ToCandidate(entrant.point);
    result.set_is_default(entrant.point == default_point);
    if (entrant.point == incumbent || (result.is_default() && !to_beat)) to_beat = laps.size();
    laps.push_back({FormatCandidate(result.candidate()), entrant.CountedTimes(clean_rounds)});
    *result.mutable_timing() = entrant.Summary(laps.back().times_us);
  }
  if (!laps.empty()) race.mutable_entrants()->SwapElements(0, ChooseWinner(laps, to_beat));
  return race;
}

}  // namespace

bool NeedsAnotherRound(int rounds, int clean_rounds, double elapsed_s) {
  if (clean_rounds == kMaxRounds || rounds == kMaxRounds + kSpareRounds) return false;
  // A device that is quiet now and then is worth twice the time.
  const bool patchy = clean_rounds > 0 && clean_rounds < rounds / 2;
  return rounds < kMinRounds || elapsed_s < (patchy ? 2 : 1) * kRaceS;
}

v1::Race RunRace(const ConfigSpace& space, Evaluator& evaluator, const std::vector<Point>& points,
                 const std::optional<Point>& incumbent,
                 const std::function<void(const Point&, const v1::Failure&)>& dropped) {
  evaluator.BuildAll(points);
  std::vector<Entrant> entrants;
  for (const Point& point : points) {
    const Evaluation result = evaluator.Verify(point);
    result.failure ? dropped(point, *result.failure) : entrants.push_back({point});
  }

  std::vector<int> clean_rounds;
  const double start_s = evaluator.now_s();
  int round = 0;
  do {
    // Each round starts with another entrant, so that none always follows the same one.
    for (size_t i = 0; i < entrants.size(); ++i) {
      Entrant& entrant = entrants[(i + round) % entrants.size()];
      const Evaluation result = evaluator.Lap(entrant.point);
      entrant.laps.push_back(result.timing);
      entrant.failed = result.failure.has_value();
      if (entrant.failed) dropped(entrant.point, *result.failure);
    }
    std::erase_if(entrants, [](const Entrant& entrant) { return entrant.failed; });
    const auto disturbed = [](const Entrant& entrant) { return IsDisturbed(entrant.laps.back()); };
    if (std::ranges::none_of(entrants, disturbed)) clean_rounds.push_back(round);
    ++round;
  } while (!evaluator.emulated() &&
           NeedsAnotherRound(round, clean_rounds.size(), evaluator.now_s() - start_s));
  return JudgeRace(space, entrants, clean_rounds, incumbent);
}

}  // namespace warptune
