#pragma once

#include <stop_token>

namespace warptune {

// Turns SIGINT, SIGTERM and SIGHUP into a stop request. If the program has not ended soon after, or
// another comes, it is ended. Call this once, before any thread starts.
std::stop_token CatchInterrupts();

}  // namespace warptune
