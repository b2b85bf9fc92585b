#include "cli/command.h"

#include "base/duration.h"
#include "base/text.h"
#include "cli/daemons.h"
#include "server/daemon/config.h"
#include "server/service.h"

namespace warptune {

std::string Invocation::Text(const std::string& name) const {
  return Has(name) ? All(name).back() : "";
}

int64_t Invocation::Integer(const std::string& name, int64_t least, int64_t most) const {
  if (!Has(name)) return 0;
  const std::optional<int64_t> value = ParseInteger(Trim(Text(name)));
  if (!value || *value < least || *value > most) {
    throw InvalidInput("{}: expected a whole number from {} to {}, got '{}'", name, least, most,
                       Text(name));
  }
  return *value;
}

double Invocation::Seconds(const std::string& name) const {
  if (!Has(name)) return 0;
  if (const double seconds = ParseSeconds(Text(name)).value_or(0); seconds > 0) return seconds;
  throw InvalidInput("{}: expected a positive duration such as 30s, 500ms or 2m, got '{}'", name,
                     Text(name));
}

Home UserHome() {
  Home home = Home::Locate();
  if (!home.notice.empty()) fmt::print(stderr, "warptune: note: {}\n", home.notice);
  return home;
}

std::unique_ptr<Api> ConnectTo(const Endpoint& endpoint) {
  return std::make_unique<client::Daemon>(client::Daemon::Settings{endpoint});
}

std::unique_ptr<Api> ConnectToDaemon(const Home& home) {
  const client::LocalDaemon daemon = OwnDaemon(home);
  const fs::path socket = daemon.Socket();
  if (!ListenerOn(socket)) return nullptr;
  daemon.NoteIfOnScratch();
  return ConnectTo({.address = socket});
}

std::unique_ptr<Api> OpenApi() {
  if (const Endpoint chosen = Endpoint::FromEnvironment(); !chosen.address.empty()) {
    return ConnectTo(chosen);
  }
  const Home home = UserHome();
  if (std::unique_ptr<Api> daemon = ConnectToDaemon(home)) return daemon;
  const DaemonConfig config = DaemonConfig::Read(home);
  auto service = std::make_unique<Service>(home, WorkerProgram(), config.templates);
  if (config.misses == "off") service->StartBackground({.misses = MissPolicy::kOff});
  return service;
}

}  // namespace warptune
