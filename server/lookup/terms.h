#pragma once

#include "warptune/v1/service.pb.h"

namespace warptune {

// What a lookup may give.
struct Terms {
  v1::LookupResponse::Match at_best = {};  // as in a LookupRequest
  bool proven = false;                     // only what has evidence already
  bool allow_provisional = false;          // these two as in a LookupRequest
  const v1::Candidate* held = &v1::Candidate::default_instance();
};

}  // namespace warptune
