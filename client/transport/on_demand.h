#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/daemon_environment.h"

namespace warptune::client {

// `chosen`, else $WARPTUNE_PROGRAM, else the `warptune` beside this code, else the one on PATH.
fs::path FindProgram(const std::string& chosen);

// The daemon of a client that names no address. That is the one that was started by hand in the
// home, if there is one, and otherwise the one of the client's environment. Thread-safe.
//
// The variables and the cores are those at construction, so a forked child keeps its parent's
// daemon. Files are looked at anew each time, so an upgraded program or compiler gets a new one.
class LocalDaemon {
 public:
  // `overrides` are NAME=value pairs for the daemon's environment.
  LocalDaemon(Home home, fs::path program, const std::vector<std::string>& overrides = {});

  // Where it listens, or would.
  fs::path Socket() const;

  // Returns when it listens. If none does, this starts one that outlives this process and exits
  // when idle; of any number of callers, one does so. `poll` is called while it waits, and may
  // throw. Throws Unavailable, quoting the daemon.
  void Start(const std::function<void()>& poll) const;

  // Says on standard error, once in a process, if results do not reach the home.
  void NoteIfOnScratch() const;

 private:
  class Attempt;

  // A digest of all that changes a daemon's answers.
  std::string EnvironmentName() const;

  Home home_;
  fs::path program_;
  DaemonEnvironment environment_;
  std::vector<int> cores_;
  int usable_cores_;
};

}  // namespace warptune::client
