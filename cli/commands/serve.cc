#include "cli/output.h"
#include "cli/settings.h"
#include "server/daemon/daemon.h"

namespace warptune {
namespace {

void PrintSettings(const DaemonConfig& config, bool json) {
  Json settings = Json::object();
  std::vector<std::vector<std::string>> rows = {{"SETTING", "VALUE", "FROM"}};
  for (const auto& [key, given] : config.given) {
    settings[key] = {{"value", given.value}, {"from", given.origin}};
    rows.push_back({key, given.value, given.origin});
  }
  json ? PrintJson({{"settings", settings}}) : PrintTable(rows, "every setting has its default");
}

int RunServe(const Invocation& call) {
  const Home home = Home::Locate();
  const DaemonConfig config = ReadSettings(call, home);
  if (call.Has("--check")) {
    CheckConfig(config);
    PrintSettings(config, call.json());
  } else if (call.Has("--on-demand")) {
    const Demand demand{call.Text("--on-demand"), call.Text("--started-by"), call.Text("--state")};
    ServeOnDemand(home, config, demand, call.interrupt());
  } else {
    Serve(home, config, call.interrupt());
  }
  return 0;
}

}  // namespace

Command ServeCommand() {
  std::vector<Parameter> parameters = SettingParameters();
  parameters.push_back({"--check", "", "Check the settings and their files, print them, and exit",
                        Parameter::kSwitch});
  parameters.insert(
      parameters.end(),
      {{"--on-demand", "NAME", "For the client libraries: the environment that it serves"},
       {"--started-by", "TEXT", "For the client libraries: the process that starts it"},
       {"--state", "FOLDER", "For the client libraries: what stands in for a read-only home"}});
  return {"serve", "Run the daemon, on a Unix socket in the home, until SIGTERM or Ctrl-C",
          "--metrics 9433", parameters, RunServe};
}

}  // namespace warptune
