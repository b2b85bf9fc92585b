#include "tuner/predict/sweep_budget.h"

#include <algorithm>
#include <set>

namespace warptune {
namespace {

// The very first turn has nothing to start from.
constexpr size_t kTrialsOfColdTurn = 20, kTrialsOfFirstTurn = 6, kTrialsOfLaterTurn = 3;

constexpr double kTrialsToTune = 10;      // in which a warm search gains most of what it will
constexpr double kGainIfUnknown = 0.005;  // of a trial, where a strategy cannot tell

// What others have found since a problem's last turn may suit it too.
constexpr double kGainPerTurnMissed = 0.0005;
constexpr size_t kMostTurnsMissed = 12;

}  // namespace

SweepBudget::SweepBudget(size_t problems, UntunedGain untuned_gain)
    : problems_(problems), untuned_gain_(std::move(untuned_gain)) {}

double SweepBudget::WorthOfTrial(const Problem& problem, size_t trials_left) const {
  if (problem.busy || problem.gain <= 0) return 0;
  if (problem.last_turn) {
    const size_t missed = std::min(turns_ - *problem.last_turn, kMostTurnsMissed);
    return problem.gain + kGainPerTurnMissed * static_cast<double>(missed);
  }
  // If not all can be tuned, each that is also serves some of the others.
  const double tunable =
      (static_cast<double>(granted_) + static_cast<double>(trials_left)) / kTrialsToTune;
  return problem.gain / kTrialsToTune *
         std::max(static_cast<double>(problems_.size()) / tunable, 1.0);
}

std::optional<SweepBudget::Turn> SweepBudget::Next(size_t trials_left) {
  if (problems_.empty() || trials_left == 0) return std::nullopt;
  const auto worth = [&](const Problem& problem) { return WorthOfTrial(problem, trials_left); };
  // A problem seldom has more to gain once others are tuned, so only the leader is asked again.
  for (std::set<size_t> asked;;) {
    const auto best = std::ranges::max_element(problems_, {}, worth);
    if (worth(*best) == 0) return std::nullopt;
    const size_t place = best - problems_.begin();
    if (!best->last_turn && asked.insert(place).second) {
      best->gain = untuned_gain_(place);
      continue;
    }
    const bool cold = turns_ == 0;
    const size_t trials = std::min(trials_left, cold              ? kTrialsOfColdTurn
                                                : best->last_turn ? kTrialsOfLaterTurn
                                                                  : kTrialsOfFirstTurn);
    granted_ += trials;
    best->last_turn = ++turns_;
    best->busy = true;
    return Turn{place, trials};
  }
}

void SweepBudget::End(size_t problem, double expected_gain) {
  problems_[problem].busy = false;
  problems_[problem].gain = std::isinf(expected_gain) ? kGainIfUnknown : expected_gain;
}

}  // namespace warptune
