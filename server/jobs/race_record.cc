#include "server/jobs/race_record.h"

#include "server/lookup/policy.h"
#include "tuner/manifest/kernel_parts.h"

namespace warptune {

RaceRecord::RaceRecord(const Standings& standings, const std::vector<v1::Fact>& facts)
    : earlier_races_(standings.Heads()) {
  for (const v1::Fact& fact : facts) informants_.insert(fact.id().origin());
}

void RaceRecord::Append(v1::Race race, const Problem& problem, Store& store) const {
  race.mutable_supersedes()->Add(earlier_races_.begin(), earlier_races_.end());
  const std::string origin = store.Origin();
  for (const std::string& informant : informants_) {
    if (informant != origin) race.add_informed_by(informant);
  }
  race.set_flops(problem.Flops());
  race.set_bytes(problem.Bytes());
  const auto parts = KernelParts(problem.source(), *KernelOf(problem.source(), WinnerOf(race)));
  race.mutable_winner_parts()->insert(parts.begin(), parts.end());
  v1::Fact fact;
  *fact.mutable_race() = std::move(race);
  store.Append(ContextKey(problem.context()), problem.context(), std::move(fact));
}

}  // namespace warptune
