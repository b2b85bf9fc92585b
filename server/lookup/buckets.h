#pragma once

#include <string>
#include <vector>

#include "db/store.h"
#include "server/catalog.h"
#include "warptune/v1/service.pb.h"

namespace warptune {

// In operations, by the template if there is one that counts them. It is only for ranking.
double WorkOfCall(const Template* source, const v1::Context& context);

// Equal for contexts that differ only in their sizes, and so little that one winner can serve all.
std::string BucketOf(const v1::Context& context);

// The most valuable miss of each bucket that has no winner yet, the most valuable bucket first. A
// miss is worth its count times the work of one call, and a bucket the sum of its misses.
std::vector<v1::Miss> OnePerBucket(const std::vector<v1::Miss>& misses, Store& store,
                                   Catalog& catalog);

}  // namespace warptune
