#pragma once

#include <memory>

#include "db/store.h"
#include "server/standings.h"
#include "tuner/manifest/problem.h"

namespace warptune {

// A context's standings, as this node sees them. Unless another node has had a say in its races,
// that takes only the decisive facts and this node's name.
std::shared_ptr<const Standings> ReadStandings(Store& store, const std::string& key,
                                               const v1::Context& context);

// The same, but that a claim is also held to the work that the template counts.
std::shared_ptr<const Standings> ReadStandings(Store& store, const std::string& key,
                                               const Problem& problem);

}  // namespace warptune
