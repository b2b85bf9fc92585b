#pragma once

#include <optional>
#include <span>

#include "expr/expression.h"
#include "warptune/v1/service.pb.h"

namespace warptune::client {

// An answer that was given for some shape.
struct KnownAnswer {
  const v1::LookupResponse* response;
  const v1::LaunchPlan* plan;
  bool fallback = false;  // it was not the best for that shape, but the default or the reference
};

// Chooses without a daemon and by its rule, among answers of one template, dtype and set of
// options. It takes only one that is legal for the shape in `scope`, and has evidence for it. The
// same answers always give the same choice.
std::optional<v1::LookupResponse> Closest(std::span<const KnownAnswer> answers,
                                          const v1::Problem& wanted, const Scope& scope,
                                          const v1::Device& device);

}  // namespace warptune::client
