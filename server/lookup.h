#pragma once

#include "db/store.h"
#include "tuner/search/space.h"

namespace warptune {

// What a lookup chose, and why.
struct Choice {
  v1::LookupResponse::Match match;
  Point point;
  bool verified = false;
  double time_us = 0;
};

// The winner for the space's problem, or else the default. Never one that is known to be broken.
Choice Choose(const Space& space, Store& store);

}  // namespace warptune
