#pragma once

#include <stop_token>

#include "base/home.h"
#include "server/daemon/config.h"

namespace warptune {

// Throws InvalidInput if a daemon could not start with these settings and the files that they name.
void CheckConfig(const DaemonConfig& config);

// Serves the home on its socket, which only this user can open, and wherever else the settings say,
// until a stop is requested. Throws Failed if the home already has a daemon that was started so.
void Serve(const Home& home, const DaemonConfig& config, const std::stop_token& stop);

// What a client tells the daemon that it starts.
struct Demand {
  std::string environment;  // its name
  std::string started_by;
  fs::path state;  // where to keep it if the home is read-only; else empty
};

// Serves one environment's clients, on its socket alone. In the background it uses only their
// devices, and only while it has clients. It also stops when it is idle, or when a file on which
// its answers depend has changed. Throws Failed if the environment already has a daemon.
void ServeOnDemand(const Home& home, const DaemonConfig& config, const Demand& demand,
                   const std::stop_token& stop);

}  // namespace warptune
