#pragma once

#include "server/lookup/policy.h"

namespace warptune {

// What a lookup of the space's problem gives, and what it passes over. A lookup that would fail is
// explained too.
v1::ExplainResponse ExplainLookup(const Space& space, const LookupSources& sources);

}  // namespace warptune
