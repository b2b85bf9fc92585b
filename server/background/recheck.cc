#include "server/background/recheck.h"

#include "tuner/build/failure.h"
#include "tuner/measure/check.h"
#include "tuner/measure/worker_runner.h"

namespace warptune {

void Recheck(const Problem& problem, const v1::Candidate& winner, Store& store, CompilePool& pool,
             const std::stop_token& stop) {
  const Space space(problem);
  const std::optional<Point> point = space.Find(winner);
  if (!point) throw Failed("the template has changed");
  const auto check = [&] {
    v1::Trial outcome;
    const auto keep = [&](const v1::Trial& trial, const auto& /*warnings*/) { outcome = trial; };
    Check(space, {*point}, pool, Timeouts(problem.device()), keep, stop);
    return outcome;
  };
  const auto record = [&](v1::Fact fact) {
    store.Append(ContextKey(problem.context()), problem.context(), std::move(fact));
  };

  const v1::Trial first = check();
  const v1::Failure::Kind kind = first.failure().kind();
  v1::Fact fact;
  if (!first.has_failure()) {
    *fact.mutable_verification()->mutable_candidate() = winner;
    record(std::move(fact));
    return;
  }
  if (IsMisbehaviour(kind) && IsMisbehaviour(check().failure().kind())) {
    *fact.mutable_quarantine()->mutable_candidate() = winner;
    *fact.mutable_quarantine()->mutable_failure() = first.failure();
    record(std::move(fact));
  } else if (kind == v1::Failure::COMPILE_ERROR || kind == v1::Failure::LAUNCH_ERROR) {
    *fact.mutable_trial() = first;
    record(std::move(fact));
  }
  throw Failed("{}: {}: {}", FormatCandidate(winner), FailureName(kind), first.failure().message());
}

}  // namespace warptune
