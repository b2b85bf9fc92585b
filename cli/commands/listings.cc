#include "base/text.h"
#include "cli/command.h"
#include "cli/daemons.h"
#include "cli/output.h"
#include "cli/query.h"
#include "runtime/staleness.h"
#include "tuner/search/space.h"

namespace warptune {
namespace {

using Row = std::vector<std::string>;

// Prints items as a table, or as a JSON list under `key`.
template <class Items, class AsJson, class AsRow>
int PrintListing(const Invocation& call, const std::string& key, const Items& items, Row heading,
                 const AsJson& as_json, const AsRow& as_row) {
  if (call.json()) {
    Json list = Json::array();
    for (const auto& item : items) list.push_back(as_json(item));
    PrintJson({{key, list}});
    return 0;
  }
  std::vector<Row> rows = {std::move(heading)};
  for (const auto& item : items) rows.push_back(as_row(item));
  PrintTable(rows, "no " + key);
  return 0;
}

int RunDevices(const Invocation& call) {
  return PrintListing(
      call, "devices", OpenApi()->ListDevices({}).devices(),
      {"ID", "NAME", "ARCH", "UNITS", "MEMORY", "TOOLCHAIN"},
      [](const v1::Device& device) { return ToJson(device); },
      [](const v1::Device& device) {
        return Row{device.id(),
                   device.name(),
                   device.arch(),
                   std::to_string(device.units()),
                   FormatBytes(static_cast<double>(device.memory_bytes())),
                   device.toolchain()};
      });
}

int RunTemplates(const Invocation& call) {
  return PrintListing(
      call, "templates", OpenApi()->ListTemplates({}).templates(),
      {"NAME", "SHAPE", "DTYPES", "OPTIONS", "DESCRIPTION"},
      [](const v1::TemplateSummary& summary) {
        return Json{{"name", summary.name()},       {"description", summary.description()},
                    {"shape", summary.shape()},     {"dtypes", summary.dtypes()},
                    {"options", summary.options()}, {"kernels", summary.kernels()}};
      },
      [](const v1::TemplateSummary& summary) {
        return Row{summary.name(), Join(summary.shape(), ","), Join(summary.dtypes(), ","),
                   Join(summary.options(), ","), summary.description()};
      });
}

int RunMisses(const Invocation& call) {
  v1::ListMissesRequest request;
  request.set_template_name(StoredName(call.Text("TEMPLATE")));
  return PrintListing(
      call, "misses", OpenApi()->ListMisses(request).misses(), {"LOOKUPS", "PROBLEM", "DEVICE"},
      [](const v1::Miss& miss) {
        Json object = {{"count", miss.count()}};
        object.update(ToJson(miss.context()));
        return object;
      },
      [](const v1::Miss& miss) {
        return Row{std::to_string(miss.count()), FormatProblem(miss.context()),
                   miss.context().device_key()};
      });
}

int RunResults(const Invocation& call) {
  v1::ListResultsRequest request;
  request.set_template_name(StoredName(call.Text("TEMPLATE")));
  const std::unique_ptr<Api> api = OpenApi();
  Staleness staleness(*api);
  if (call.Has("TEMPLATE")) staleness.AddTemplate(TemplateArgument(call.Text("TEMPLATE")));
  return PrintListing(
      call, "results", api->ListResults(request).results(),
      {"PROBLEM", "DEVICE", "CACHE", "TIME", "GAIN", "WINNER"},
      [&](const v1::Result& result) {
        Json object = ToJson(result);
        object["stale"] = staleness.IsStale(result);
        return object;
      },
      [&](const v1::Result& result) {
        const double gain = result.default_time_us() / result.timing().median_us();
        return Row{FormatProblem(result.context()),
                   result.context().device_key(),
                   Lower(v1::CacheMode_Name(result.context().problem().cache())),
                   FormatTime(result.timing().median_us()),
                   gain > 0 ? fmt::format("{:.2f}x", gain) : "-",
                   (staleness.IsStale(result) ? "(stale) " : "") +
                       std::string(result.unverified() ? "(unverified) " : "") +
                       FormatCandidate(result.candidate())};
      });
}

struct DaemonJob {
  RunningDaemon daemon;
  v1::Job job;
};

std::vector<DaemonJob> ListJobs(const Invocation& call) {
  std::vector<DaemonJob> jobs;
  for (const RunningDaemon& daemon : FindDaemons(call.All("--pid"))) {
    const v1::ListJobsResponse listed = daemon.Connect().ListJobs({});
    for (const v1::Job& job : listed.jobs()) jobs.push_back({daemon, job});
  }
  return jobs;
}

// Each daemon numbers its own jobs.
RunningDaemon OwnerOf(const Invocation& call, uint64_t id) {
  if (const auto daemons = FindDaemons(call.All("--pid")); daemons.size() == 1) return daemons[0];
  std::vector<DaemonJob> jobs = ListJobs(call);
  std::erase_if(jobs, [&](const DaemonJob& each) { return each.job.id() != id; });
  if (jobs.empty()) throw NotFound("there is no job {}", id);
  if (jobs.size() > 1) {
    throw InvalidInput("{} daemons have a job {}; choose one with --pid", jobs.size(), id);
  }
  return jobs.front().daemon;
}

int CancelJob(const Invocation& call) {
  v1::CancelJobRequest request;
  request.set_id(call.Integer("--cancel", 1, INT64_MAX));
  const bool cancelled = OwnerOf(call, request.id()).Connect().CancelJob(request).cancelled();
  if (call.json()) {
    PrintJson({{"cancelled", cancelled}});
  } else {
    fmt::print("job {} {}\n", request.id(), cancelled ? "is cancelled" : "had already ended");
  }
  return 0;
}

int RunJobs(const Invocation& call) {
  if (call.Has("--cancel")) return CancelJob(call);
  const auto state = [](const v1::Job& job) { return Lower(v1::Job::State_Name(job.state())); };
  return PrintListing(
      call, "jobs", ListJobs(call), {"ID", "PID", "STATE", "DEVICE", "TRIED", "BEST", "PROBLEM"},
      [&](const DaemonJob& listed) {
        const auto& [daemon, job] = listed;
        Json object = {
            {"id", job.id()},         {"pid", daemon.pid == 0 ? Json() : Json(daemon.pid)},
            {"state", state(job)},    {"phase", job.progress().phase()},
            {"device", job.device()}, {"background", job.background()},
            {"error", job.error()}};
        object.update(ToJson(job.context()));
        object.update(ToJson(job.progress()));
        return object;
      },
      [&](const DaemonJob& listed) {
        const auto& [daemon, job] = listed;
        const v1::Progress& progress = job.progress();
        return Row{std::to_string(job.id()),
                   daemon.pid == 0 ? "-" : std::to_string(daemon.pid),
                   state(job) + (job.background() ? " (background)" : ""),
                   job.device(),
                   std::to_string(progress.evaluated() + progress.reused()),
                   progress.best_us() > 0 ? FormatTime(progress.best_us()) : "-",
                   FormatProblem(job.context())};
      });
}

}  // namespace

Command DevicesCommand() { return {"devices", "List the usable devices", "", {}, RunDevices}; }

Command TemplatesCommand() {
  return {"templates", "List the built-in and installed templates", "", {}, RunTemplates};
}

Command ResultsCommand() {
  return {"results",
          "List the stored winners, and mark those that are stale",
          "gemm",
          {{"TEMPLATE", "", "Only this template's"}},
          RunResults};
}

Command MissesCommand() {
  return {"misses",
          "List the problems that were looked up and have no winner, the most frequent first",
          "gemm",
          {{"TEMPLATE", "", "Only this template's"}},
          RunMisses};
}

Command JobsCommand() {
  return {"jobs",
          "List the daemons' jobs, or cancel one",
          "--cancel 3",
          {{"--cancel", "ID", "The job to cancel"}, {"--pid", "PID", "Only this daemon's"}},
          RunJobs};
}

}  // namespace warptune
