// What a daemon that a client has started does besides serving.
#pragma once

#include <optional>

#include "base/daemon_environment.h"
#include "base/file_identity.h"
#include "server/daemon/config.h"
#include "tuner/build/host.h"

namespace warptune {

// Several may run on one home, so none opens the ports and the shared socket that the settings
// name. And each exits when idle.
DaemonConfig SettingsOnDemand(DaemonConfig config);

// Copies the database of a read-only home, if `writable` has none yet.
void CopyDatabaseOnce(const Home& read_only, const Home& writable);

// Removes the sockets of daemons that were killed.
void RemoveAbandonedSockets(const Home& home);

// The name of the lock that an environment's daemon holds.
inline std::string ServingLock(const std::string& environment) { return "serve " + environment; }

// The files on which this process's answers depend.
class Dependencies {
 public:
  explicit Dependencies(const Home& home);

  // Adds the compilers that have been found for the host's devices.
  void AddCompilers(Host& host);

  // One that has gone, come or changed since.
  std::optional<fs::path> FindChanged() const;

  const DaemonEnvironment& environment() const { return environment_; }

 private:
  DaemonEnvironment::FileStamps Stamp() const;

  Home home_;
  DaemonEnvironment environment_;
  fs::path program_;
  std::vector<fs::path> compilers_;
  DaemonEnvironment::FileStamps stamps_;
};

// Sends this process's output to the log that the home's daemons on demand share.
class SharedLog {
 public:
  explicit SharedLog(Home home);

  // Starts a new file when it has grown large, and follows another daemon that has done so.
  void Rotate();

 private:
  void Open();

  Home home_;
  std::optional<FileIdentity> file_;
};

}  // namespace warptune
