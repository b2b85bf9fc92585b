#pragma once

#include "warptune/v1/facts.pb.h"

namespace warptune {

// Whether the search has come to either limit. 0 is no limit.
inline bool HasReached(const v1::SearchExtent& search, uint32_t budget, double time_s) {
  return (budget > 0 && search.tried() >= budget) || (time_s > 0 && search.time_s() >= time_s);
}

// Whether tuning within those limits, or without any within the template's own, would take the
// search further than it has got.
inline bool IsUnfinished(const v1::SearchExtent& search, uint32_t budget = 0, double time_s = 0) {
  if (search.stage() != v1::SearchExtent::BEGUN && search.stage() != v1::SearchExtent::USUAL) {
    return false;
  }
  if (budget == 0 && time_s == 0) return search.stage() == v1::SearchExtent::BEGUN;
  return !HasReached(search, budget, time_s);
}

}  // namespace warptune
