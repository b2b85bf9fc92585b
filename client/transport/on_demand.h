#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/home.h"

namespace warptune::client {

// `chosen`, else $WARPTUNE_PROGRAM, else the `warptune` beside this code, else the one on PATH.
fs::path FindProgram(const std::string& chosen);

// Returns when a daemon listens on the home's socket. If none does, it starts one that outlives
// this process and exits when idle; of any number of callers, one does so. `poll` is called while
// it waits, and may throw. Throws Unavailable, quoting the daemon's log.
void StartDaemon(const Home& home, const fs::path& program,
                 const std::vector<std::string>& environment, const std::function<void()>& poll);

}  // namespace warptune::client
