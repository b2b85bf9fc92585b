#pragma once

#include "db/store.h"
#include "server/lookup/neighbourhood.h"
#include "server/lookup/plan_cache.h"
#include "server/lookup/track_records.h"
#include "tuner/search/space.h"

namespace warptune {

// What a lookup of the space's problem gives, and what it passes over. A lookup that would fail is
// explained too.
v1::ExplainResponse ExplainLookup(const Space& space, Store& store, Neighbourhood& neighbourhood,
                                  TrackRecords& records, PlanCache& plans);

}  // namespace warptune
