#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "base/files.h"

namespace warptune {

// The name of the network file system that holds the path, or would; empty if it is local.
std::string NetworkFileSystem(const fs::path& path);

// Where a node keeps its state: $WARPTUNE_HOME, or else the XDG directories. It can have one daemon
// that was started by hand, and one on demand for each environment that its clients have.
struct Home {
  // An environment's name is this many hexadecimal digits, so that its socket's is no longer than
  // "warptune.sock".
  static constexpr size_t kEnvironmentDigits = 8;
  static bool IsEnvironmentName(std::string_view text);

  fs::path state;
  fs::path cache;
  std::string notice;  // for the user, if this is not where they would expect

  // SQLite's locks do not work over a network, so there the default moves to local disk, and a
  // chosen home is InvalidInput.
  static Home Locate(
      const std::function<std::string(const fs::path&)>& network_file_system = NetworkFileSystem);

  // Where daemons on demand keep their state: here, unless that cannot be written. Then it is a
  // folder on local disk, which is another one whenever this home's database has changed.
  Home ForDaemonsOnDemand() const;

  fs::path database() const { return state / "warptune.db"; }
  fs::path settings() const { return state / "warptune.toml"; }
  fs::path models() const { return state / "models"; }
  fs::path log() const { return state / "daemon.log"; }       // of all daemons on demand
  fs::path scratch() const { return state / "tmp"; }          // their TMPDIR
  fs::path locks() const { return state / "warptune.lock"; }  // for NamedLock

  // Of an environment's daemon, or else of the one started by hand. It is in `state`, unless that
  // is too long a path for a socket.
  fs::path socket(const std::string& environment = "") const;

  // Those that have a socket. A daemon that was killed leaves its own behind.
  std::vector<std::string> Environments() const;
};

// The process that accepts on a Unix socket, if any does. Its id is 0 if that cannot be told, as
// from another container.
std::optional<pid_t> ListenerOn(const fs::path& socket);

}  // namespace warptune
