// Two configurations may each be deterministic, and still round differently. So the first plan that
// a deterministic problem is given serves it for the life of the process: in every client, and in
// every context on devices of one kind. Thread-safe.
#pragma once

#include "client/call.h"

namespace warptune::client {

// A call with the first plan of the request's problem; null if that has none yet. It needs no
// daemon.
CallPointer WithFirstPlan(const std::shared_ptr<const Request>& request);

// Whether the first plans of the request's template hold so many binaries that its shapes must be
// varying. Until then a deterministic call waits for the best kernel, as it will keep what it gets.
bool KeepsManyBinaries(const Request& request);

// Makes the call's plan the first of its problem, and returns the call. If another thread was
// quicker, it returns one with that thread's plan.
CallPointer KeepFirstPlan(CallPointer call);

}  // namespace warptune::client
