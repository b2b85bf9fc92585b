#include "cli/daemons.h"

#include <algorithm>

#include "base/text.h"
#include "cli/command.h"

namespace warptune {

std::vector<RunningDaemon> DaemonsOf(const Home& home) {
  std::vector<fs::path> sockets = {home.socket()};
  const auto add_sockets = [&](const Home& one) {
    for (const std::string& name : one.Environments()) sockets.push_back(one.socket(name));
  };
  add_sockets(home);
  // A read-only home has a copy for each state of its database, side by side.
  if (const fs::path copy = home.ForDaemonsOnDemand().state; copy != home.state) {
    std::error_code ignored;
    for (const fs::path& each : fs::directory_iterator(copy.parent_path(), ignored)) {
      add_sockets({each});
    }
  }
  std::vector<RunningDaemon> daemons;
  for (const fs::path& socket : sockets) {
    if (const auto pid = ListenerOn(socket)) daemons.push_back({{.address = socket}, *pid});
  }
  return daemons;
}

client::LocalDaemon OwnDaemon(const Home& home) {
  return {home, fs::read_symlink("/proc/self/exe")};
}

std::vector<RunningDaemon> FindDaemons(const std::vector<std::string>& pids) {
  if (const Endpoint chosen = Endpoint::FromEnvironment(); !chosen.address.empty()) {
    if (!pids.empty()) throw InvalidInput("name a daemon by its address or its id, not by both");
    return {{chosen}};
  }
  const Home home = UserHome();
  std::vector<RunningDaemon> all = DaemonsOf(home);
  if (pids.empty()) return all;
  const auto names = [](const std::string& pid, const RunningDaemon& daemon) {
    return daemon.pid != 0 && ParseInteger(pid) == daemon.pid;
  };
  for (const std::string& pid : pids) {
    if (std::ranges::any_of(all, std::bind_front(names, pid))) continue;
    throw NotFound("no daemon of {} has the process id '{}'; `warptune status` lists them",
                   home.state.native(), pid);
  }
  std::erase_if(all, [&](const RunningDaemon& daemon) {
    return std::ranges::none_of(pids, [&](const std::string& pid) { return names(pid, daemon); });
  });
  return all;
}

}  // namespace warptune
