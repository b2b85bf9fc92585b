#include "cli/daemons.h"

#include <algorithm>

#include "base/text.h"
#include "cli/command.h"

namespace warptune {
namespace {

std::vector<RunningDaemon> DaemonsOf(const Home& home) {
  std::vector<fs::path> sockets = {home.socket()};
  const Home writable = home.ForDaemonsOnDemand();
  for (const std::string& name : writable.Environments()) sockets.push_back(writable.socket(name));
  std::vector<RunningDaemon> daemons;
  for (const fs::path& socket : sockets) {
    if (const auto pid = ListenerOn(socket)) daemons.push_back({{.address = socket}, *pid});
  }
  return daemons;
}

}  // namespace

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
