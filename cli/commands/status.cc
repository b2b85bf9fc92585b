#include "base/text.h"
#include "cli/command.h"
#include "cli/daemons.h"
#include "cli/output.h"
#include "warptune/v1/control.pb.h"

namespace warptune {
namespace {

using Table = std::vector<std::vector<std::string>>;

std::string RoughDuration(double seconds) {
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  return seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60)
                        : fmt::format("{:.0f} h", seconds / 3600);
}

// As taskset takes them: "0-3,8".
std::string FormatCores(const google::protobuf::RepeatedField<int32_t>& cores) {
  std::vector<std::string> ranges;
  for (int first = 0, last = 0; first < cores.size(); first = ++last) {
    while (last + 1 < cores.size() && cores[last + 1] == cores[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(cores[first])
                                   : fmt::format("{}-{}", cores[first], cores[last]));
  }
  return Join(ranges, ",");
}

std::map<std::string, std::string> VariablesOf(const v1::GetStatusResponse& status) {
  return {status.environment().begin(), status.environment().end()};
}

std::string WhyItRuns(const v1::GetStatusResponse& status) {
  std::string why = fmt::format("started {} ago ", RoughDuration(status.uptime_s()));
  why += status.on_demand() ? "on demand, by " + status.started_by() : "by hand";
  if (status.clients() > 0) {
    return fmt::format("{}; it has {} client{}", why, status.clients(),
                       status.clients() == 1 ? "" : "s");
  }
  if (!status.has_exits_in_s()) return why;
  return fmt::format("{}; it is idle, and exits in {}", why, RoughDuration(status.exits_in_s()));
}

std::string DescribeJob(const v1::Job& job) {
  const v1::Progress& progress = job.progress();
  return fmt::format("job {}{} on {}: {}, {} ({} tried)", job.id(),
                     job.background() ? " (background)" : "", job.device(),
                     FormatProblem(job.context()),
                     job.state() == v1::Job::QUEUED ? "queued" : progress.phase(),
                     progress.evaluated() + progress.reused());
}

void AddRows(const v1::GetStatusResponse& status, Table& rows) {
  const auto list = [](const auto& ids) { return ids.empty() ? "none" : Join(ids); };
  rows.push_back({"  why", WhyItRuns(status)});
  if (status.jobs().empty()) rows.push_back({"  doing", "no job"});
  for (const v1::Job& job : status.jobs()) rows.push_back({"  doing", DescribeJob(job)});
  rows.push_back({"  devices", fmt::format("{}; in the background: {}", list(status.devices()),
                                           list(status.background_devices()))});
  rows.push_back({"  cores", FormatCores(status.cores())});
  rows.push_back({"  program", status.program()});
  const char* label = "  environment";
  for (const auto& [name, value] : VariablesOf(status)) {
    rows.push_back({std::exchange(label, ""), fmt::format("{}={}", name, value)});
  }
}

Json StatusJson(const v1::GetStatusResponse& status) {
  Json jobs = Json::array();
  for (const v1::Job& job : status.jobs()) {
    jobs.emplace_back(Json{{"id", job.id()},
                           {"state", Lower(v1::Job::State_Name(job.state()))},
                           {"phase", job.progress().phase()},
                           {"device", job.device()},
                           {"background", job.background()}})
        .update(ToJson(job.context()));
  }
  return {{"on_demand", status.on_demand()},
          {"started_by", status.started_by()},
          {"uptime_s", status.uptime_s()},
          {"clients", status.clients()},
          {"exits_in_s", status.has_exits_in_s() ? Json(status.exits_in_s()) : Json()},
          {"jobs", jobs},
          {"devices", status.devices()},
          {"background_devices", status.background_devices()},
          {"cores", status.cores()},
          {"program", status.program()},
          {"environment", VariablesOf(status)}};
}

int RunStatus(const Invocation& call) {
  const std::vector<RunningDaemon> daemons = FindDaemons();
  const bool addressed = !Endpoint::FromEnvironment().address.empty();
  const std::string own = addressed ? "" : OwnDaemon(Home::Locate()).Socket();
  Table rows;
  Json list = Json::array();
  bool all_answer = true;
  for (const RunningDaemon& daemon : daemons) {
    v1::GetStatusResponse status;
    std::string trouble;
    try {
      daemon.Connect().CallOther("Control/GetStatus", v1::GetStatusRequest(), status);
    } catch (const Error& error) {
      trouble = fmt::format("it gives no status: {}", error.what());
      all_answer = false;
    }
    const std::string& address = daemon.endpoint.address;
    const pid_t pid = daemon.pid != 0 ? daemon.pid : status.pid();
    const bool current = addressed || address == own;
    Json& object =
        list.emplace_back(Json{{"pid", pid}, {"address", address}, {"current", current}});
    rows.push_back(
        {fmt::format("daemon {}", pid), address + (current ? " (commands here use it)" : "")});
    if (trouble.empty()) {
      object.update(StatusJson(status));
      AddRows(status, rows);
    } else {
      object["error"] = trouble;
      rows.push_back({"  error", trouble});
    }
  }
  if (call.json()) {
    PrintJson({{"daemons", list}});
  } else if (rows.empty()) {
    fmt::print("no daemon is running\n");
  } else {
    PrintTable(rows);
  }
  return all_answer ? 0 : 1;
}

}  // namespace

Command StatusCommand() {
  return {"status",
          "Show each daemon of the home: why it runs, and what it is doing",
          "",
          {},
          RunStatus};
}

}  // namespace warptune
