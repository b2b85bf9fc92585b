#pragma once

#include <string>

#include "tuner/search/config_space.h"

namespace warptune {

// Equal for one configuration of one version of a kernel.
inline std::string Identity(const v1::Candidate& candidate) {
  return candidate.kernel_key() + " " + FormatCandidate(candidate);
}

inline const v1::Candidate& WinnerOf(const v1::Race& race) { return race.entrants(0).candidate(); }

// Null if the candidate did not finish the race.
inline const v1::Race::Entrant* FindEntrant(const v1::Race& race, const v1::Candidate& candidate) {
  const std::string identity = Identity(candidate);
  for (const v1::Race::Entrant& entrant : race.entrants()) {
    if (Identity(entrant.candidate()) == identity) return &entrant;
  }
  return nullptr;
}

}  // namespace warptune
