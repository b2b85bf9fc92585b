#pragma once

#include "client/transport/daemon.h"

namespace warptune::client {

using Responder = std::function<v1::TellRequest(const v1::Ask&)>;
using JobWatcher = std::function<void(const v1::Job&)>;

// Follows a job to its end. On this thread, `watch` sees each of its states and `respond` answers
// its asks. If either throws, or the caller is interrupted, the job is cancelled first, so that no
// candidate is blamed.
v1::Job TuneWithAsks(const Daemon& daemon, const v1::TuneRequest& request, const Responder& respond,
                     const JobWatcher& watch);

// Whether this thread is. Its job then holds the device, so another would never start.
bool IsAnsweringAnAsk();

}  // namespace warptune::client
