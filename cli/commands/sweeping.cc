#include "cli/commands/sweeping.h"

#include "base/clock.h"
#include "base/text.h"
#include "sweep/run.h"
#include "tuner/search/space.h"

namespace warptune {
namespace {

constexpr SweepTask::State kReportedStates[] = {SweepTask::State::kTuned, SweepTask::State::kKnown,
                                                SweepTask::State::kFailed,
                                                SweepTask::State::kPending};

const char* TaskStateName(SweepTask::State state) {
  constexpr const char* kNames[] = {"pending", "known", "tuned", "failed"};
  return kNames[static_cast<int>(state)];
}

std::string FormatWallTime(double seconds) {
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  return seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60)
                        : fmt::format("{:.1f} h", seconds / 3600);
}

// In the file's words, which leave out the defaults, but with the template's name for its path.
std::string TaskName(const SweepTask& task) {
  v1::Query query = task.item.request.query();
  if (task.result.has_context()) {
    query.set_template_name(task.result.context().template_name());
    query.set_dtype(task.result.context().problem().dtype());
  }
  return FormatQuery(query);
}

std::vector<std::string> TaskRow(const SweepTask& task) {
  std::vector<std::string> row = {
      TaskName(task), task.device, TaskStateName(task.state), "", "", ""};
  if (task.state == SweepTask::State::kFailed)
    row.back() = task.error.substr(0, task.error.find('\n'));
  if (!task.result.has_candidate()) return row;
  const double time_us = task.result.timing().median_us();
  row[3] = FormatTime(time_us);
  if (task.result.default_time_us() > 0) {
    row[4] = fmt::format("{:.2f}x", task.result.default_time_us() / time_us);
  }
  row[5] = FormatCandidate(task.result.candidate());
  return row;
}

// "gemm K=8,M=8,N=8 f32 on cuda:0: tuned, 2.10 us"
std::string TaskOutcome(const SweepTask& ended) {
  const std::string subject = fmt::format("{} on {}: ", TaskName(ended), ended.device);
  if (ended.state == SweepTask::State::kFailed) return subject + "failed: " + TaskError(ended);
  return fmt::format("{}{}, {}", subject, TaskStateName(ended.state),
                     FormatTime(ended.result.timing().median_us()));
}

// "[3/8] …; 2 min left"
std::string SweepProgress(const SweepTask& ended, size_t done, size_t total, double elapsed_s) {
  std::string line = fmt::format("[{}/{}] {}", done, total, TaskOutcome(ended));
  if (done < total && ended.state != SweepTask::State::kFailed)
    line += fmt::format("; {} left", FormatWallTime(elapsed_s / done * (total - done)));
  return line;
}

}  // namespace

std::string TaskError(const SweepTask& task) {
  return task.item.origin.empty() ? task.error : task.item.origin + ": " + task.error;
}

void TunePlan(SweepPlan& plan, Api& api, const std::stop_token& stop) {
  const size_t total = CountTasks(plan, SweepTask::State::kPending);
  size_t done = 0, trials = 0;
  const Stopwatch watch;
  const auto show = [&](const SweepTask& task) {
    ++done;
    trials += task.progress.evaluated();
    fmt::print(stderr, "{}\n",
               Printable(plan.front().totals.any()
                             ? fmt::format("[{} trials so far] {}", trials, TaskOutcome(task))
                             : SweepProgress(task, done, total, watch.elapsed_s())));
  };
  RunSweep(plan, api, {show, PrintNote}, stop);
}

int Conclude(const Invocation& call, const SweepPlan& plan, const Json& fields) {
  if (call.interrupt().stop_requested()) throw CommandError(Cancelled(), fields);
  if (const size_t failed = CountTasks(plan, SweepTask::State::kFailed)) {
    throw CommandError(Failed("{} of {} problems failed", failed, fields["count"].get<size_t>()),
                       fields);
  }
  if (call.json()) PrintJson(fields);
  return 0;
}

Json TaskJson(const SweepTask& task) {
  Json object = {
      {"problem", TaskName(task)}, {"device", task.device}, {"status", TaskStateName(task.state)}};
  if (task.result.has_context()) object.update(ToJson(task.result.context()));
  if (task.state == SweepTask::State::kKnown) {
    object.update(ToJson(task.result.candidate()));
    object["time_us"] = task.result.timing().median_us();
  }
  if (task.state == SweepTask::State::kTuned) object.update(ToJson(task.result));
  if (!task.progress.phase().empty()) object.update(ToJson(task.progress));
  if (task.state == SweepTask::State::kFailed) object["error"] = TaskError(task);
  return object;
}

Json SweepJson(const SweepPlan& plan, const Shard& shard) {
  Json devices = Json::array(), results = Json::array();
  for (const SweepQueue& queue : plan) {
    for (const std::string& device : queue.devices) devices.push_back(device);
    for (const SweepTask& task : queue.tasks) results.push_back(TaskJson(task));
  }
  Json object = {{"count", results.size()}};
  for (const SweepTask::State state : kReportedStates) {
    object[TaskStateName(state)] = CountTasks(plan, state);
  }
  object.update({{"estimate_s", EstimateSeconds(plan)},
                 {"shard", shard.index},
                 {"shards", shard.count},
                 {"devices", devices},
                 {"results", results}});
  return object;
}

std::string SweepSummary(const SweepPlan& plan, const Shard& shard) {
  std::vector<std::string> devices, parts;
  size_t count = 0;
  for (const SweepQueue& queue : plan) {
    devices.insert(devices.end(), queue.devices.begin(), queue.devices.end());
    count += queue.tasks.size();
  }
  for (const SweepTask::State state : kReportedStates) {
    if (const size_t tasks = CountTasks(plan, state)) {
      parts.push_back(fmt::format("{} {}", tasks, TaskStateName(state)));
    }
  }
  if (const double seconds = EstimateSeconds(plan); seconds > 0) {
    parts.push_back("estimated at " + FormatWallTime(seconds));
  }
  return fmt::format("{}{} problem{} on {}: {}",
                     shard.count > 1 ? fmt::format("shard {}/{}: ", shard.index, shard.count) : "",
                     count, count == 1 ? "" : "s", Join(devices),
                     parts.empty() ? "nothing to do" : Join(parts));
}

void PrintSweepTable(const SweepPlan& plan) {
  std::vector<std::vector<std::string>> rows = {
      {"PROBLEM", "DEVICE", "STATUS", "TIME", "GAIN", "WINNER"}};
  for (const SweepQueue& queue : plan) {
    for (const SweepTask& task : queue.tasks) rows.push_back(TaskRow(task));
  }
  if (rows.size() > 1) PrintTable(rows);
}

}  // namespace warptune
