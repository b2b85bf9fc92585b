#include <algorithm>
#include "base/text.h"

#include "cli/command.h"
#include "cli/daemons.h"
#include "cli/output.h"
#include "db/store.h"
#include "server/daemon/config.h"
#include "server/daemon/control.h"
#include "tuner/build/host.h"

namespace warptune {
namespace {

// Empty if the database is usable, or is yet to be made.
std::string DatabaseTrouble(const Home& home) {
  try {
    Store(home.database()).Contexts("");
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

// Empty if a daemon could read its settings.
std::string SettingsTrouble(const Home& home) {
  try {
    DaemonConfig::Read(home, {});
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

v1::DiagnoseResponse DiagnoseDaemon(const Endpoint& endpoint) try {
  v1::DiagnoseResponse diagnosis;
  RunningDaemon{endpoint}.Connect().CallOther("Control/Diagnose", v1::DiagnoseRequest(), diagnosis);
  return diagnosis;
} catch (const Error& error) {
  throw Failed("the daemon at {} gives no diagnosis: {}", endpoint.address, error.what());
}

v1::DiagnoseResponse DiagnoseThisProcess() {
  Host host;
  return DiagnoseHost(host);
}

void AddBackendRows(const v1::BackendState& state, std::vector<std::vector<std::string>>& rows) {
  rows.push_back({state.backend(), state.trouble().empty() ? "on" : "off: " + state.trouble()});
  rows.push_back({"  driver", state.driver()});
  rows.push_back({"  compiler", state.toolchain().empty()
                                    ? state.compiler()
                                    : state.compiler() + ": " + state.toolchain()});
  for (const v1::Device& device : state.devices()) {
    rows.push_back({"  " + device.id(), device.name() + ", " + device.arch()});
    if (state.sharing().contains(device.id()))
      rows.push_back({"", state.sharing().at(device.id())});
  }
}

Json BackendJson(const v1::BackendState& state) {
  Json devices = Json::array();
  for (const v1::Device& device : state.devices()) devices.push_back(ToJson(device));
  return {{"backend", state.backend()},
          {"on", state.trouble().empty()},
          {"reason", state.trouble()},
          {"driver", state.driver()},
          {"compiler", state.compiler()},
          {"toolchain", state.toolchain()},
          {"devices", devices}};
}

int RunDoctor(const Invocation& call) {
  const Home home = UserHome();
  Endpoint endpoint = Endpoint::FromEnvironment();
  const bool addressed = !endpoint.address.empty();
  if (!addressed) {
    const client::LocalDaemon own = OwnDaemon(home);
    own.NoteIfOnScratch();
    endpoint.address = own.Socket();
  }
  const bool daemon = addressed || ListenerOn(endpoint.address);
  const std::string trouble = DatabaseTrouble(home);
  const v1::DiagnoseResponse diagnosis = daemon ? DiagnoseDaemon(endpoint) : DiagnoseThisProcess();

  std::vector<std::vector<std::string>> rows = {
      {"database", trouble.empty() ? home.database().native() : trouble},
      {"cache", home.cache},
      {"daemon", daemon ? fmt::format("answers on {}; what follows is its own", endpoint.address)
                        : "none for this environment; what follows is this command's own"}};
  const auto is_other = [&](const RunningDaemon& one) {
    return one.endpoint.address != endpoint.address;
  };
  if (const auto others = addressed ? 0 : std::ranges::count_if(DaemonsOf(home), is_other)) {
    rows.push_back({"", fmt::format("{} for other environments; see `warptune status`", others)});
  }
  const std::string bad_settings = addressed ? "" : SettingsTrouble(home);
  if (!bad_settings.empty()) rows.push_back({"settings", bad_settings});
  Json backends = Json::array();
  bool any_on = false;
  for (const v1::BackendState& state : diagnosis.backends()) {
    any_on |= state.trouble().empty();
    AddBackendRows(state, rows);
    backends.push_back(BackendJson(state));
  }

  if (call.json()) {
    PrintJson({{"database", home.database().native()},
               {"database_error", trouble},
               {"settings_error", bad_settings},
               {"cache", home.cache.native()},
               {"socket", daemon ? endpoint.address : home.socket().native()},
               {"daemon", daemon},
               {"backends", backends}});
  } else {
    PrintTable(rows);
  }
  return any_on && trouble.empty() && bad_settings.empty() ? 0 : 1;
}

}  // namespace

Command DoctorCommand() {
  return {"doctor",
          "Try the daemon's drivers and compilers, or else this host's, and say why any is off",
          "",
          {},
          RunDoctor};
}

}  // namespace warptune
