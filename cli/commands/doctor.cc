#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "db/store.h"
#include "runtime/backend.h"
#include "tuner/build/host.h"
#include "tuner/manifest/template.h"
#include "tuner/measure/sharing.h"

namespace warptune {
namespace {

// Empty if the backend is on.
std::string WhyOff(const internal::BackendReport& report) {
  if (report.toolchain().empty()) {
    return report.devices().empty() ? "no device and no compiler" : "no compiler";
  }
  return report.devices().empty() ? "no device; `compile --arch` works" : "";
}

// Empty if the database is usable, or is yet to be made.
std::string DatabaseTrouble(const Home& home) {
  try {
    Store(home.database()).Contexts("");
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

int RunDoctor(const Invocation& call) {
  const Home home = UserHome();
  const bool daemon = ConnectToDaemon(home) != nullptr;
  const std::string trouble = DatabaseTrouble(home);
  std::vector<std::vector<std::string>> rows = {
      {"database", trouble.empty() ? home.database().native() : trouble},
      {"cache", home.cache},
      {"daemon", (daemon ? "answers on " : "none on ") + home.socket().native()}};
  Json backends = Json::array();

  Host host;
  bool any_on = false;
  for (const std::string& backend : BackendNames()) {
    const internal::BackendReport report = host.Report(backend);
    const std::string off = WhyOff(report);
    any_on |= off.empty();
    rows.push_back({backend, off.empty() ? "on" : "off: " + off});
    rows.push_back({"  driver", report.driver()});
    rows.push_back({"  compiler", report.toolchain().empty()
                                      ? report.compiler()
                                      : report.compiler() + ": " + report.toolchain()});
    Json devices = Json::array();
    for (const v1::Device& device : report.devices()) {
      rows.push_back({"  " + device.id(), device.name() + ", " + device.arch()});
      const std::string sharing = DescribeSharing(device, device.sharing());
      if (!sharing.empty()) rows.push_back({"", sharing});
      devices.push_back(ToJson(device));
    }
    backends.push_back({{"backend", backend},
                        {"on", off.empty()},
                        {"reason", off},
                        {"driver", report.driver()},
                        {"compiler", report.compiler()},
                        {"toolchain", report.toolchain()},
                        {"devices", devices}});
  }

  if (call.json()) {
    PrintJson({{"database", home.database().native()},
               {"database_error", trouble},
               {"cache", home.cache.native()},
               {"socket", home.socket().native()},
               {"daemon", daemon},
               {"backends", backends}});
  } else {
    PrintTable(rows);
  }
  return any_on && trouble.empty() ? 0 : 1;
}

}  // namespace

Command DoctorCommand() {
  return {"doctor",
          "Say which drivers and compilers were found, and why any backend is off",
          "",
          {},
          RunDoctor};
}

}  // namespace warptune
