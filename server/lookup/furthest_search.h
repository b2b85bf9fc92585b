#pragma once

#include <string>
#include <vector>

#include "tuner/manifest/template.h"
#include "warptune/v1/facts.pb.h"

namespace warptune {

// Digests the kernels, value lists and constraints that a search of the context chooses among.
std::string SpaceKey(const Template& source, const v1::Context& context);

// The search behind a race. Of one that was stored without it, the entrants give an estimate.
v1::SearchExtent SearchBehind(const v1::Race& race);

// The furthest that any of a context's races says that the search of its present space has got.
// Their order does not matter. Without the template, as on a hub, the searches of all spaces count.
v1::SearchExtent FurthestSearch(const std::vector<v1::Fact>& races, const Template* source,
                                const v1::Context& context);

}  // namespace warptune
