#pragma once

#include <set>
#include <string>
#include <vector>

#include "db/store.h"
#include "server/standings.h"
#include "tuner/manifest/problem.h"

namespace warptune {

// What a problem's facts were before a race, which the race's own fact then names.
class RaceRecord {
 public:
  // `facts` are those that can steer a search or a race: the trials, races and quarantines.
  RaceRecord(const Standings& standings, const std::vector<v1::Fact>& facts);

  // Completes the race, and stores it.
  void Append(v1::Race race, const Problem& problem, Store& store) const;

 private:
  std::vector<v1::FactId> earlier_races_;
  std::set<std::string> informants_;
};

}  // namespace warptune
