#pragma once

#include <functional>

#include "base/error.h"
#include "warptune/v1/caller.pb.h"

namespace warptune {

// Puts an ask to the program that wants the tuning, and waits for what it tells. If the program
// tells it late, that is a TIMEOUT. Throws CallerLost or Cancelled.
using AskCaller = std::function<v1::TellRequest(v1::Ask ask, double timeout_s)>;

// The caller died, hung or became unusable while it had an ask open.
struct CallerLost : Error {
  explicit CallerLost(v1::Failure why)
      : Error(Code::kFailed, "a candidate has ended the search: " + why.message()),
        failure(std::move(why)) {}

  v1::Failure failure;
};

}  // namespace warptune
