// The daemons that commands talk to.
#pragma once

#include "client/transport/daemon.h"

namespace warptune {

// The one that a client with this program and this environment would use.
client::LocalDaemon OwnDaemon(const Home& home);

struct RunningDaemon {
  client::Daemon Connect() const { return client::Daemon({.endpoint = endpoint}); }

  Endpoint endpoint;
  pid_t pid = 0;  // 0 if it was named by its address, or is in another container
};

std::vector<RunningDaemon> DaemonsOf(const Home& home);

// The one at $WARPTUNE_ADDRESS if that is set, and otherwise all that listen in the user's home. If
// `pids` names any, only those; it is NotFound if one is missing.
std::vector<RunningDaemon> FindDaemons(const std::vector<std::string>& pids = {});

}  // namespace warptune
