#include "server/lookup.h"

#include "server/standings.h"

namespace warptune {

Choice Choose(const Space& space, Store& store) {
  const std::string key = ContextKey(space.problem().context());
  const Standings standings(store.Facts(key, FactKind::kRace | FactKind::kQuarantine));
  const v1::Race* race = standings.Deciding(
      [&](const v1::Candidate& winner) { return space.Find(winner).has_value(); });
  if (race != nullptr) {
    const v1::Race::Entrant& winner = race->entrants(0);
    return {v1::LookupResponse::EXACT, *space.Find(winner.candidate()), true,
            winner.timing().median_us()};
  }

  const Standings failures(store.Facts(key, FactKind::kFailure | FactKind::kQuarantine));
  const std::optional<Point> point = space.Default(
      [&](const Point& each) { return !failures.IsCondemned(space.ToCandidate(each)); });
  if (point) return {v1::LookupResponse::DEFAULT, *point};
  space.RequirePoints();
  throw Failed("{} has no winner for this problem, and no default that is not known to fail",
               space.problem().source().name);
}

}  // namespace warptune
