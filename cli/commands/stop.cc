#include <csignal>

#include "base/clock.h"
#include "cli/command.h"
#include "cli/daemons.h"
#include "cli/output.h"
#include "warptune/v1/control.pb.h"

namespace warptune {
namespace {

// A daemon takes at most two seconds, unless its disk hangs.
constexpr double kStopLimitS = 20;

// A signal also reaches a daemon that is suspended or stuck.
void AskToStop(const RunningDaemon& daemon) {
  if (daemon.pid != 0 && (kill(daemon.pid, SIGTERM) == 0 || errno == ESRCH)) {
    kill(daemon.pid, SIGCONT);
    return;
  }
  v1::StopResponse response;
  daemon.Connect().CallOther("Control/Stop", v1::StopRequest(), response);
}

// By its process if that can be seen, since it closes the database after its socket.
bool HasStopped(const RunningDaemon& daemon) {
  std::error_code ignored;
  if (daemon.pid != 0) return !fs::exists(fmt::format("/proc/{}/exe", daemon.pid), ignored);
  try {
    daemon.Connect().ListJobs({});
    return false;
  } catch (const Error& error) {
    if (error.code() != Error::Code::kUnavailable) throw;
    return true;
  }
}

int RunStop(const Invocation& call) {
  const std::vector<RunningDaemon> daemons = FindDaemons(call.All("PID"));
  for (const RunningDaemon& daemon : daemons) AskToStop(daemon);
  const Stopwatch waiting;
  Json stopped = Json::array();
  for (const RunningDaemon& daemon : daemons) {
    const std::string& address = daemon.endpoint.address;
    const std::string name = daemon.pid != 0 ? fmt::format("daemon {}", daemon.pid)
                                             : fmt::format("the daemon at {}", address);
    while (!HasStopped(daemon)) {
      if (waiting.elapsed_s() > kStopLimitS) {
        throw Failed("{} has not stopped within {} s", name, kStopLimitS);
      }
      SleepFor(std::chrono::milliseconds(20), call.interrupt());
    }
    stopped.push_back({{"pid", daemon.pid == 0 ? Json() : Json(daemon.pid)}, {"address", address}});
    if (!call.json()) fmt::print("stopped {}\n", name);
  }
  if (call.json()) {
    PrintJson({{"stopped", stopped}});
  } else if (daemons.empty()) {
    fmt::print("no daemon is running\n");
  }
  return 0;
}

}  // namespace

Command StopCommand() {
  return {"stop",
          "Stop the home's daemons, and wait until they have gone",
          "4242",
          {{"PID", "", "Only these, by the process ids that `status` shows", Parameter::kValues}},
          RunStop};
}

}  // namespace warptune
