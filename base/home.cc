#include "base/home.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>

#include "base/daemon_environment.h"
#include "base/digest.h"
#include "base/text.h"

namespace warptune {
namespace {

// The magic numbers that statfs reports.
constexpr std::pair<uint32_t, const char*> kNetworkFileSystems[] = {
    {0x6969, "NFS"},        {0xff534d42, "CIFS"}, {0xfe534d42, "SMB"},
    {0x0bd00bd0, "Lustre"}, {0x47504653, "GPFS"}, {0x00c36400, "Ceph"},
    {0x19830326, "BeeGFS"}, {0x5346414f, "AFS"},  {0xaad7aaea, "PanFS"},
};

// This user's own folder in a place where anyone could have made it first.
fs::path PrivateFolder(const fs::path& shared) {
  const fs::path folder = shared / fmt::format("warptune-{}", geteuid());
  mkdir(folder.c_str(), 0700);
  struct stat status{};
  if (lstat(folder.c_str(), &status) != 0) throw SystemError("create", folder.native());
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077) != 0) {
    throw Failed("{} is not this user's private folder; set WARPTUNE_HOME", folder.native());
  }
  return folder;
}

fs::path XdgFolder(const char* variable, const char* under_home) {
  const fs::path chosen = Environment(variable);
  return (chosen.is_absolute() ? chosen : fs::path(Environment("HOME")) / under_home) / "warptune";
}

// Whether it can be written, or else made.
bool IsWritableFolder(fs::path folder) {
  std::error_code ignored;
  while (!fs::exists(folder, ignored) && folder.has_relative_path()) folder = folder.parent_path();
  return fs::is_directory(folder, ignored) && access(folder.c_str(), W_OK | X_OK) == 0;
}

}  // namespace

std::string NetworkFileSystem(const fs::path& path) {
  struct statfs status{};
  fs::path existing = path;
  while (statfs(existing.c_str(), &status) != 0 && existing.has_relative_path()) {
    existing = existing.parent_path();
  }
  for (const auto& [magic, name] : kNetworkFileSystems) {
    if (static_cast<uint32_t>(status.f_type) == magic) return name;
  }
  return "";
}

Home Home::Locate(const std::function<std::string(const fs::path&)>& network_file_system) {
  if (const std::string chosen = Environment("WARPTUNE_HOME"); !chosen.empty()) {
    const fs::path state = fs::weakly_canonical(fs::absolute(chosen));
    if (const std::string remote = network_file_system(state); !remote.empty()) {
      throw InvalidInput(
          "WARPTUNE_HOME, {}, is on {}, where the database would be corrupted; set it to a folder "
          "on a local disk",
          state.native(), remote);
    }
    return {state, state / "cache"};
  }

  Home home{XdgFolder("XDG_STATE_HOME", ".local/state"), XdgFolder("XDG_CACHE_HOME", ".cache")};
  const std::string remote = network_file_system(home.state);
  if (remote.empty() && home.state.is_absolute() && home.cache.is_absolute()) return home;
  const fs::path local = PrivateFolder("/var/tmp");
  const std::string reason =
      remote.empty() ? "HOME is not set" : fmt::format("{} is on {}", home.state.native(), remote);
  return {local, local / "cache",
          fmt::format("{}, so state is kept in {}; set WARPTUNE_HOME to choose a local folder",
                      reason, local.native())};
}

bool Home::IsEnvironmentName(std::string_view text) {
  return text.size() == kEnvironmentDigits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

Home Home::ForDaemonsOnDemand() const {
  const bool database_is_writable = access(database().c_str(), W_OK) == 0 || errno == ENOENT;
  if (database_is_writable && IsWritableFolder(state)) return *this;
  const std::string version = DaemonEnvironment::Stamp({database()})[database()];
  const fs::path local = PrivateFolder(IsWritableFolder("/var/tmp") ? "/var/tmp" : "/tmp") /
                         Digest(state.native()).substr(0, 12) / Digest(version).substr(0, 8);
  return {local, local / "cache",
          fmt::format("{} cannot be written, so new results are kept in {}; set WARPTUNE_HOME to "
                      "choose a lasting folder",
                      state.native(), local.native())};
}

fs::path Home::socket(const std::string& environment) const {
  fs::path path = state / ((environment.empty() ? "warptune" : environment) + ".sock");
  if (path.native().size() < sizeof(sockaddr_un::sun_path)) return path;
  return PrivateFolder("/tmp") / (Digest(state.native()) + environment + ".sock");
}

std::vector<std::string> Home::Environments() const {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const fs::path& file : fs::directory_iterator(socket().parent_path(), ignored)) {
    const std::string stem = file.stem();
    const std::string name = stem.substr(stem.size() - std::min(stem.size(), kEnvironmentDigits));
    if (IsEnvironmentName(name) && file == socket(name) && fs::is_socket(file, ignored)) {
      names.push_back(name);
    }
  }
  std::ranges::sort(names);
  return names;
}

std::optional<pid_t> ListenerOn(const fs::path& socket) {
  const UniqueFd probe(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  socket.native().copy(address.sun_path, sizeof address.sun_path - 1);
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  if (connect(probe.get(), generic, sizeof address) != 0 && errno != EAGAIN) return std::nullopt;
  ucred peer{};
  socklen_t size = sizeof peer;
  getsockopt(probe.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid;
}

}  // namespace warptune
