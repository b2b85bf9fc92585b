#include "server/background/recheck.h"

#include "server/jobs/race_record.h"
#include "server/jobs/rematch.h"
#include "server/read_standings.h"
#include "tuner/build/failure.h"
#include "tuner/measure/check.h"
#include "tuner/measure/worker_runner.h"

namespace warptune {
namespace {

// Each in a fresh worker, since the fault that another node saw may come and go.
constexpr int kChecksToDispute = 3;

// Every node times a winner, so a near tie would change it again and again.
constexpr double kMarginToOverturn = 0.05;

v1::Trial CheckOnce(const Space& space, const v1::Candidate& candidate, CompilePool& pool,
                    const std::stop_token& stop) {
  const std::optional<Point> point = space.Find(candidate);
  if (!point) throw Failed("the template has changed");
  v1::Trial outcome;
  const auto keep = [&](const v1::Trial& trial, const auto& /*warnings*/) { outcome = trial; };
  Check(space, {*point}, pool, Timeouts(space.problem().device()), keep, stop);
  return outcome;
}

void Append(const Problem& problem, v1::Fact fact, Store& store) {
  store.Append(ContextKey(problem.context()), problem.context(), std::move(fact));
}

void AppendFailure(const Problem& problem, const v1::Trial& trial, Store& store) {
  const v1::Failure::Kind kind = trial.failure().kind();
  v1::Fact fact;
  if (IsMisbehaviour(kind)) {
    *fact.mutable_quarantine()->mutable_candidate() = trial.candidate();
    *fact.mutable_quarantine()->mutable_failure() = trial.failure();
  } else if (kind == v1::Failure::COMPILE_ERROR || kind == v1::Failure::LAUNCH_ERROR) {
    *fact.mutable_trial() = trial;
  } else {
    return;
  }
  Append(problem, std::move(fact), store);
}

// First what this node serves now. Then the winner in question, what it would serve without that,
// and what it last chose itself.
std::vector<v1::Candidate> ContendersFor(const v1::Candidate& winner, const Space& space,
                                         const Standings& standings) {
  const auto legal = [&](const v1::Candidate& each) { return space.Find(each).has_value(); };
  const auto is_rival = [&](const v1::Candidate& each) {
    return Identity(each) != Identity(winner) && legal(each) && !standings.IsCondemned(each);
  };
  const v1::Race* served = standings.Decide(legal).race;
  std::vector<v1::Candidate> contenders = {served != nullptr ? WinnerOf(*served) : winner, winner};
  for (const v1::Race* race : {standings.Decide(is_rival).race, standings.LatestOwnRace()}) {
    if (race != nullptr && is_rival(WinnerOf(*race))) contenders.push_back(WinnerOf(*race));
  }
  return contenders;
}

// Whether the race shows the time in an earlier one to be beyond belief.
bool Refutes(const v1::Race& race, const Standings& standings) {
  Claims claims{SpeedLimit()};
  for (const v1::Race::Entrant& entrant : race.entrants()) {
    claims.AddOwn(entrant.candidate(), entrant.timing());
  }
  return std::ranges::any_of(standings.races(), [&](const v1::Fact& earlier) {
    return earlier.id().origin() != standings.origin() && !standings.WhySetAside(earlier) &&
           claims.Contradiction(earlier.race());
  });
}

void RaceLocally(const Space& space, const PendingCheck& check, Store& store, CompilePool& pool,
                 const std::stop_token& stop) {
  const Problem& problem = space.problem();
  const auto standings = ReadStandings(store, ContextKey(problem.context()), problem);
  const RaceRecord record(*standings, standings->races());
  const bool set_aside = check.kind == PendingCheck::kSetAside;
  // Generated inputs cannot tell which is the fastest on someone's real ones.
  const v1::Race* deciding = standings->Deciding();
  if (!set_aside && deciding != nullptr && !deciding->inputs_key().empty()) return;
  const std::vector<v1::Candidate> contenders = ContendersFor(check.candidate, space, *standings);
  const v1::Candidate& holder = contenders.front();
  const auto is_default = [&, usual = space.Default()](const v1::Candidate& each) {
    return space.Find(each) == usual;
  };
  if (!set_aside && std::ranges::all_of(contenders, is_default)) return;

  const Rematch rematch(space, store, pool, [] {}, stop);
  v1::Race race = rematch.Run(contenders);
  if (FindEntrant(race, check.candidate) == nullptr) {
    throw Failed("{} failed when it was timed", FormatCandidate(check.candidate));
  }
  if (!rematch.IsConclusive(race, holder, kMarginToOverturn)) race = KeptBy(holder, race);
  if (set_aside || Identity(WinnerOf(race)) != Identity(holder) || Refutes(race, *standings)) {
    race.mutable_search();  // An empty one says that no search came before it.
    race.set_unverified(problem.source().standard == Standard::kNothing);
    record.Append(std::move(race), problem, store);
  }
}

std::optional<v1::Failure> RecheckWinner(const Space& space, const PendingCheck& check,
                                         Store& store, CompilePool& pool,
                                         const std::stop_token& stop) {
  const v1::Trial first = CheckOnce(space, check.candidate, pool, stop);
  if (first.has_failure()) {
    if (!IsMisbehaviour(first.failure().kind()) ||
        IsMisbehaviour(CheckOnce(space, check.candidate, pool, stop).failure().kind())) {
      AppendFailure(space.problem(), first, store);
    }
    return first.failure();
  }
  RaceLocally(space, check, store, pool, stop);
  v1::Fact fact;
  *fact.mutable_verification()->mutable_candidate() = check.candidate;
  Append(space.problem(), std::move(fact), store);
  return std::nullopt;
}

}  // namespace

std::optional<v1::Failure> RecheckQuarantined(const Space& space, const v1::Candidate& candidate,
                                              const Standings& standings, Store& store,
                                              CompilePool& pool, const std::stop_token& stop) {
  for (int checks = 0; checks < kChecksToDispute; ++checks) {
    const v1::Trial trial = CheckOnce(space, candidate, pool, stop);
    if (!trial.has_failure()) continue;
    AppendFailure(space.problem(), trial, store);
    return trial.failure();
  }
  v1::Fact fact;
  *fact.mutable_verification()->mutable_candidate() = candidate;
  for (const v1::Fact& quarantine : standings.quarantines()) {
    if (Identity(quarantine.quarantine().candidate()) == Identity(candidate)) {
      *fact.mutable_verification()->add_disputes() = quarantine.id();
    }
  }
  Append(space.problem(), std::move(fact), store);
  return std::nullopt;
}

void Recheck(const Problem& problem, const PendingCheck& check, Store& store, CompilePool& pool,
             const std::stop_token& stop) {
  const Space space(problem);
  const std::optional<v1::Failure> failure =
      check.kind == PendingCheck::kQuarantine
          ? RecheckQuarantined(space, check.candidate,
                               *ReadStandings(store, ContextKey(problem.context()), problem), store,
                               pool, stop)
          : RecheckWinner(space, check, store, pool, stop);
  if (!failure) return;
  throw Failed("{}: {}: {}", FormatCandidate(check.candidate), FailureName(failure->kind()),
               failure->message());
}

}  // namespace warptune
