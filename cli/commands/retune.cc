#include "base/text.h"
#include "cli/commands/sweeping.h"
#include "cli/query.h"
#include "sweep/rerace.h"
#include "tuner/search/space.h"

namespace warptune {
namespace {

// One problem's part in the command's output.
struct Rerace {
  const SweepTask& task;
  const v1::Result& previous;

  bool is(SweepTask::State state) const { return task.state == state; }

  bool changed() const {
    return is(SweepTask::State::kTuned) &&
           FormatCandidate(task.result.candidate()) != FormatCandidate(previous.candidate());
  }

  const char* status() const {
    if (is(SweepTask::State::kTuned)) return changed() ? "changed" : "kept";
    if (is(SweepTask::State::kKnown)) return "current";
    return is(SweepTask::State::kFailed) ? "failed" : "pending";
  }
};

Json RetuneJson(const std::vector<Rerace>& reraces) {
  Json object = {{"count", reraces.size()},
                 {"kept", 0},
                 {"changed", 0},
                 {"current", 0},
                 {"failed", 0},
                 {"pending", 0},
                 {"results", Json::array()}};
  for (const Rerace& each : reraces) {
    object[each.status()] = object[each.status()].get<int>() + 1;
    Json entry = TaskJson(each.task);
    entry["status"] = each.status();
    entry["previous"] = ToJson(each.previous);
    object["results"].push_back(std::move(entry));
  }
  return object;
}

void PrintReraces(const std::vector<Rerace>& reraces, const Json& counts) {
  std::vector<std::vector<std::string>> rows = {
      {"PROBLEM", "DEVICE", "WON WITH", "BEFORE", "NOW", "STATUS", "WINNER"}};
  for (const Rerace& each : reraces) {
    if (each.is(SweepTask::State::kKnown)) continue;
    const SweepTask& task = each.task;
    const bool raced = each.is(SweepTask::State::kTuned);
    rows.push_back(
        {FormatProblem(each.previous.context()), task.device, each.previous.context().toolchain(),
         FormatTime(each.previous.timing().median_us()),
         raced ? FormatTime(task.result.timing().median_us()) : "-", each.status(),
         task.error.empty() ? FormatCandidate((raced ? task.result : each.previous).candidate())
                            : task.error.substr(0, task.error.find('\n'))});
  }
  if (rows.size() > 1) PrintTable(rows);
  std::vector<std::string> parts;
  for (const char* status : {"kept", "changed", "failed", "pending", "current"}) {
    if (counts[status] > 0)
      parts.push_back(fmt::format("{} {}", counts[status].get<int>(), status));
  }
  fmt::print("{}\n", parts.empty() ? "no winners to race again" : "winners: " + Join(parts));
  std::fflush(stdout);
}

ReraceScope ReadReraceScope(const Invocation& call, Api& api) {
  ReraceScope scope{.devices = ChooseDevices(call.All("--device"), api),
                    .only_stale = call.Has("--stale")};
  TemplateFinder finder(api, "");
  for (const std::string& text : call.All("TEMPLATE")) {
    v1::Query query;
    query.set_template_name(finder.Find(text).name());
    const std::string& name = query.template_name();
    scope.templates[name.starts_with('/') ? LoadLocally(query)->name : name] = name;
  }
  scope.limits.set_budget(call.Integer("--budget", 1));
  scope.limits.set_time_s(call.Seconds("--time"));
  scope.limits.set_timeout_s(call.Seconds("--timeout"));
  scope.limits.set_compile_timeout_s(call.Seconds("--compile-timeout"));
  return scope;
}

int RunRetune(const Invocation& call) {
  const std::unique_ptr<Api> api = OpenApi();
  Reraces planned(ReadReraceScope(call, *api), *api, PrintNote, call.interrupt());
  if (!call.Has("--dry-run")) TunePlan(planned.plan(), *api, call.interrupt());

  std::vector<Rerace> reraces;
  for (const SweepQueue& queue : planned.plan()) {
    for (const SweepTask& task : queue.tasks) reraces.push_back({task, planned.Previous(task)});
  }
  const Json fields = RetuneJson(reraces);
  if (!call.json()) PrintReraces(reraces, fields);
  return Conclude(call, planned.plan(), fields);
}

}  // namespace

Command RetuneCommand() {
  return {
      "retune",
      "Race stored winners again, as after an upgrade, without a new search",
      "--stale",
      {
          {"TEMPLATE", "", "Names or paths (default: all built-in and installed templates)",
           Parameter::kValues},
          {"--stale", "", "Only winners of another toolchain, an older source or a revoked node",
           Parameter::kSwitch},
          {"--dry-run", "", "List them, and run nothing", Parameter::kSwitch},
          kDevicesParameter,
          {"--budget", "N", "For the search that follows if a winner is no longer valid"},
          {"--time", "30s", "For that search too"},
          {"--timeout", "5s", "The longest that one run of one candidate may take"},
          {"--compile-timeout", "120s", "The longest that one compile may take"},
      },
      RunRetune};
}

}  // namespace warptune
