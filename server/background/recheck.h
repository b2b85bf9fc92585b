#pragma once

#include <stop_token>

#include "db/store.h"
#include "server/standings.h"
#include "tuner/build/compile_pool.h"

namespace warptune {

// Does a pending check, and stores what it finds as facts. Throws Failed unless the candidate
// passes.
//
// Another node's winner is checked against the reference. If it misbehaves twice it is quarantined,
// and if it cannot be built or launched that is a failed trial. A time-out or a lack of memory
// stores nothing. If it passes, it races the local winner and the default, and is verified. The
// race is stored only if it has news for the fleet: the winner lost, or its time was beyond belief.
void Recheck(const Problem& problem, const PendingCheck& check, Store& store, CompilePool& pool,
             const std::stop_token& stop);

// Checks a candidate that only other nodes have quarantined, several times. If it always passes,
// this node disputes their quarantines; if it misbehaves once, it adds its own. Returns any
// failure.
std::optional<v1::Failure> RecheckQuarantined(const Space& space, const v1::Candidate& candidate,
                                              const Standings& standings, Store& store,
                                              CompilePool& pool, const std::stop_token& stop);

}  // namespace warptune
