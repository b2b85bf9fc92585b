#include "server/jobs/rematch.h"

#include <algorithm>

#include "base/clock.h"
#include "runtime/layout.h"
#include "server/read_standings.h"
#include "tuner/build/failure.h"
#include "tuner/build/planner.h"
#include "tuner/measure/lease.h"
#include "tuner/measure/race.h"
#include "tuner/measure/template_evaluator.h"
#include "tuner/measure/tune.h"

namespace warptune {
namespace {

// A host can be slow for seconds with no sign of it but the times.
constexpr auto kPause = std::chrono::seconds(2);
constexpr int kMostConfirmations = 2;

constexpr double kConfirmedMargin = 0.02;
constexpr double kContendedMargin = 0.05;

bool IsAhead(const v1::Race::Entrant& entrant, const v1::Race::Entrant& other) {
  return entrant.timing().median_us() < other.timing().median_us();
}

}  // namespace

bool GainHolds(const v1::Timing& challenger, const v1::Timing& holder, bool same_width,
               double margin) {
  if (WasContended(challenger) || WasContended(holder)) {
    if (!same_width) return false;
    margin = std::max(margin, kContendedMargin);
  }
  return challenger.median_us() < (1 - margin) * holder.median_us() &&
         challenger.min_us() < holder.min_us();
}

v1::Race Rematch::Run(const std::vector<v1::Candidate>& contenders) const {
  const Problem& problem = space_.problem();
  const std::string key = ContextKey(problem.context());
  tick_();
  const UniqueFd lease = LeaseDevice(problem.device(), tick_, stop_);

  std::vector<Point> points;
  const auto enter = [&](const Point& point) {
    if (std::ranges::count(points, point) == 0) points.push_back(point);
  };
  for (const v1::Candidate& contender : contenders) enter(space_.Find(contender).value());
  const std::optional<Point> usual = space_.Default();
  if (usual && !ReadStandings(store_, key, problem)->IsCondemned(space_.ToCandidate(*usual))) {
    enter(*usual);
  }

  const auto dropped = [&](const Point& point, const v1::Failure& failure) {
    if (!IsMisbehaviour(failure.kind())) return;
    v1::Fact fact;
    *fact.mutable_quarantine()->mutable_candidate() = space_.ToCandidate(point);
    *fact.mutable_quarantine()->mutable_failure() = failure;
    store_.Append(key, problem.context(), std::move(fact));
  };
  TemplateEvaluator evaluator(space_, pool_, WithDefaults({}, space_), tick_, stop_);
  v1::Race race = RunRace(space_, evaluator, points, points.front(), dropped);
  if (race.entrants().empty()) throw Failed("every configuration failed when it was raced again");
  return race;
}

uint64_t Rematch::WidthOf(const v1::Candidate& candidate) const {
  const Problem& problem = space_.problem();
  const Planned planned = PlanPoint(space_, space_.Find(candidate).value());
  uint64_t blocks = 0;
  for (const v1::Step& step : planned.plan.steps()) {
    if (const std::optional<Geometry> geometry = GeometryOf(step, problem.scope())) {
      const Dim3& grid = geometry->grid;
      blocks = std::max(blocks, uint64_t{grid[0]} * grid[1] * grid[2]);
    }
  }
  return std::min<uint64_t>(blocks, problem.device().units());
}

bool Rematch::IsConclusive(const v1::Race& race, const v1::Candidate& holder, double margin) const {
  const v1::Race::Entrant& winner = race.entrants(0);
  const v1::Race::Entrant* held = FindEntrant(race, holder);
  return held == nullptr || held == &winner ||
         GainHolds(winner.timing(), held->timing(), WidthOf(winner.candidate()) == WidthOf(holder),
                   margin);
}

v1::Race Rematch::Confirm(const v1::Race& first, const v1::Candidate& holder) const {
  const auto gained_at_first = [&](const v1::Candidate& candidate) {
    const v1::Race::Entrant* entrant = FindEntrant(first, candidate);
    return entrant != nullptr && IsAhead(*entrant, *FindEntrant(first, holder));
  };
  std::vector<v1::Candidate> contenders = {holder};
  for (const v1::Race::Entrant& entrant : first.entrants()) {
    contenders.push_back(entrant.candidate());
  }

  v1::Race race;
  for (int races = 1;; ++races) {
    SleepFor(kPause, stop_);
    race = Run(contenders);
    const v1::Race::Entrant* held = FindEntrant(race, holder);
    if (held == nullptr || held == &race.entrants(0)) break;
    if (gained_at_first(WinnerOf(race)) && IsConclusive(race, holder, kConfirmedMargin)) break;

    // A lesser gain may hold where the greatest could not be judged.
    std::erase_if(contenders, [&](const v1::Candidate& each) {
      const v1::Race::Entrant* entrant = FindEntrant(race, each);
      return entrant == nullptr || entrant == &race.entrants(0) || WidthOf(each) != WidthOf(holder);
    });
    if (races == kMostConfirmations || std::ranges::none_of(contenders, gained_at_first)) {
      race = KeptBy(holder, race);
      break;
    }
  }
  *race.mutable_search() = first.search();
  return race;
}

v1::Race KeptBy(const v1::Candidate& holder, const v1::Race& race) {
  const v1::Race::Entrant& held = *FindEntrant(race, holder);
  v1::Race kept;
  *kept.add_entrants() = held;
  for (const v1::Race::Entrant& entrant : race.entrants()) {
    if (&entrant != &held && !IsAhead(entrant, held)) *kept.add_entrants() = entrant;
  }
  return kept;
}

}  // namespace warptune
