#include "tuner/measure/trial_log.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "tuner/build/failure.h"
#include "tuner/measure/emulation.h"

namespace warptune {
namespace {

constexpr size_t kCausesShown = 3;

// Whether a failure says something of the candidate, and not just of the moment.
bool StillHolds(const v1::Failure& failure, const v1::TuneRequest& request) {
  switch (failure.kind()) {
    case v1::Failure::OUT_OF_MEMORY:
      return false;
    case v1::Failure::TIMEOUT:
      return failure.limit_s() >= request.timeout_s();
    case v1::Failure::COMPILE_TIMEOUT:
      return failure.limit_s() >= request.compile_timeout_s();
    default:
      return !IsBeyondEmulator(failure.message());  // A later emulator may run it.
  }
}

}  // namespace

void TrialLog::Recall(const History& history, const v1::TuneRequest& request) {
  for (const v1::Trial& trial : history.trials) {
    const auto point = space_.Find(trial.candidate());
    if (!point || request.retune()) continue;
    trials_.erase(*point);
    if (trial.has_timing() || StillHolds(trial.failure(), request)) trials_[*point] = trial;
  }
  for (const v1::Quarantine& quarantine : history.quarantines) {
    if (const auto point = space_.Find(quarantine.candidate())) {
      *trials_[*point].mutable_failure() = quarantine.failure();
    }
  }
  for (const auto& [point, trial] : trials_) Observe(point, trial);
  progress_.set_reused(trials_.size());
}

void TrialLog::Record(const Point& point, const Evaluation& result) {
  v1::Fact fact;
  v1::Trial& trial = *fact.mutable_trial();
  *trial.mutable_candidate() = space_.ToCandidate(point);
  trial.set_compile_ms(result.compile_ms);
  if (result.failure) {
    *trial.mutable_failure() = *result.failure;
  } else {
    *trial.mutable_timing() = result.timing;
  }
  trials_[point] = trial;
  listener_.fact(fact);
  for (const std::string& code : result.warnings) ++(*progress_.mutable_warnings())[code];
  progress_.set_evaluated(progress_.evaluated() + 1);
  Observe(point, trial);
}

void TrialLog::Observe(const Point& point, const v1::Trial& trial) {
  if (trial.has_failure()) {
    ++(*progress_.mutable_failures())[FailureName(trial.failure().kind())];
    strategy_.Observe(point, std::nullopt);
    return;
  }
  const double time_us = trial.timing().median_us();
  if (progress_.best_us() == 0 || time_us < progress_.best_us()) progress_.set_best_us(time_us);
  strategy_.Observe(point, time_us);
}

void TrialLog::Drop(const Point& point, const v1::Failure& failure) {
  *trials_[point].mutable_failure() = failure;
  ++(*progress_.mutable_failures())[FailureName(failure.kind())];
  Quarantine(point, failure);
}

// A time-out or a lack of memory may be the moment's fault, so it condemns nothing.
void TrialLog::Quarantine(const Point& point, const v1::Failure& failure) {
  if (!IsMisbehaviour(failure.kind())) return;
  v1::Fact fact;
  *fact.mutable_quarantine()->mutable_candidate() = space_.ToCandidate(point);
  *fact.mutable_quarantine()->mutable_failure() = failure;
  listener_.fact(fact);
}

std::vector<Point> TrialLog::Ranking() const {
  std::vector<Point> points;
  for (const auto& [point, trial] : trials_) {
    if (trial.has_timing()) points.push_back(point);
  }
  std::ranges::stable_sort(
      points, {}, [&](const Point& point) { return trials_.at(point).timing().median_us(); });
  return points;
}

std::string TrialLog::FirstCauses() const {
  std::string text = fmt::format("none of the {} configurations tried is valid", trials_.size());
  std::set<std::string> shown;
  for (const auto& [point, trial] : trials_) {
    if (shown.size() == kCausesShown) break;
    if (!shown.insert(trial.failure().message()).second) continue;
    text += fmt::format("\n  {}: {}: {}", FormatCandidate(space_.ToCandidate(point)),
                        FailureName(trial.failure().kind()),
                        Printable(Join(Split(trial.failure().message(), "\n"), "\n    "), 800));
  }
  if (progress_.reused() > 0) {
    text += fmt::format("\n{} of them are from earlier searches; ask to retune to try those again",
                        progress_.reused());
  }
  return text;
}

}  // namespace warptune
