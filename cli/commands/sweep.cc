#include <algorithm>
#include <thread>

#include "base/clock.h"
#include "base/text.h"
#include "cli/commands/sweeping.h"
#include "cli/output.h"
#include "cli/query.h"
#include "runtime/device.h"
#include "sweep/shard.h"
#include "sweep/sources.h"

namespace warptune {
namespace {

using TaskState = SweepTask::State;

// Stops a sweep when it is interrupted, or when its time is up.
class Deadline {
 public:
  // 0 seconds are no limit.
  Deadline(double seconds, const std::stop_token& interrupt)
      : timer_([seconds, this](const std::stop_token& ended) {
          if (seconds > 0 && !AwaitStop(ended, std::chrono::duration<double>(seconds))) {
            stop_.request_stop();
          }
        }),
        on_interrupt_(interrupt, [this] { stop_.request_stop(); }) {}

  std::stop_token token() const { return stop_.get_token(); }

 private:
  std::stop_source stop_;
  std::jthread timer_;
  std::stop_callback<std::function<void()>> on_interrupt_;
};

Shard ReadShard(const Invocation& call) {
  if (!call.Has("--shard")) return Shard::FromEnvironment(call.Integer("--shards", 1));
  if (call.Has("--shards")) throw InvalidInput("give --shard or --shards, not both");
  return Shard::Parse(call.Text("--shard"));
}

v1::Query ReadSweepDefaults(const Invocation& call) {
  v1::Query query;
  query.set_template_name(TemplateArgument(call.Text("--template")));
  query.set_dtype(call.Text("--dtype"));
  query.set_tag(call.Text("--tag"));
  ReadOptions(call, query);
  return query;
}

std::vector<int64_t> ReadCounts(const Invocation& call, const std::string& flag, int64_t most) {
  const std::string text = Join(call.All(flag), ",");
  std::vector<int64_t> counts;
  for (const std::string& word : Split(text, ",")) counts.push_back(ParseInteger(word).value_or(0));
  const auto is_wrong = [&](int64_t count) { return count < 1 || count > most; };
  // 1,024 would otherwise be taken for 1 and 24.
  const bool has_leading_zero = ("," + text).find(",0") != std::string::npos;
  if (call.Has(flag) &&
      (counts.empty() || has_leading_zero || std::ranges::any_of(counts, is_wrong))) {
    throw InvalidInput("{}: expected numbers from 1 to {}, such as 8,1024, got '{}'", flag, most,
                       text);
  }
  return counts;
}

ModelUse ReadModelUse(const Invocation& call) {
  ModelUse use{ReadCounts(call, "--tokens", kMaxTokens), ReadCounts(call, "--batch", kMaxSequences),
               call.Integer("--tensor-parallel", 1)};
  if (call.Has("--quantize")) {
    const std::string type = Lower(call.Text("--quantize"));
    if (type != "int4" && type != "int8") {
      throw InvalidInput("--quantize: expected int4 or int8, got '{}'", type);
    }
    use.bits = type == "int4" ? 4 : 8;
  }
  return use;
}

// The flags' limits override the file's.
v1::TuneRequest ReadSweepLimits(const Invocation& call) {
  v1::TuneRequest limits;
  limits.set_retune(call.Has("--retune"));
  for (const std::string name :
       {"budget", "time", "timeout", "compile_timeout", "strategy", "seed"}) {
    const std::string flag = "--" + Join(Split(name, "_"), "-");
    try {
      if (call.Has(flag)) ApplySetting(name, call.Text(flag), limits);
    } catch (const Error& error) {
      throw InvalidInput("{}: {}", flag, error.what());
    }
  }
  return limits;
}

SweepPlan PlanFromFlags(const Invocation& call, const Shard& shard, Api& api,
                        const std::stop_token& stop) {
  const bool misses = call.Has("--misses");
  if (misses == call.Has("FILE")) throw InvalidInput("give one of a file, a model and --misses");
  if (misses && (call.Has("--dtype") || call.Has("--option") || call.Has("--tag"))) {
    throw InvalidInput("--dtype, --option and --tag are for a FILE; a miss has its own");
  }
  const ModelUse use = ReadModelUse(call);
  if (misses && use.is_given()) throw ModelUse::Misplaced();
  const v1::TuneRequest limits = ReadSweepLimits(call);
  std::vector<SweepItem> items =
      misses
          ? shard.Filter(ListMissedItems(call.Text("--template"), api, PrintNote))
          : shard.Slice(ReadSweep(call.Text("FILE"), ReadSweepDefaults(call), use, api, PrintNote));
  for (SweepItem& item : items) item.request.MergeFrom(limits);

  const std::vector<v1::Device> devices = ChooseDevices(call.All("--device"), api);
  const auto elsewhere = std::ranges::count_if(items, [&](const SweepItem& item) {
    return misses && std::ranges::count(devices, item.device_key, DeviceKey) == 0;
  });
  if (elsewhere > 0) PrintNote(fmt::format("left out {} misses of other devices", elsewhere));

  SweepPlan plan = PlanSweep(items, devices, api, stop);
  // Misses keep their order, so that a sweep that is cut short has tuned what matters most.
  for (SweepQueue& queue : plan) {
    if (!misses) OrderForWarmth(queue.tasks);
  }
  return plan;
}

int RunSweepCommand(const Invocation& call) {
  const Stopwatch watch;
  const double deadline_s = call.Seconds("--deadline");
  const Deadline deadline(call.Has("--dry-run") ? 0 : deadline_s, call.interrupt());
  const Shard shard = ReadShard(call);
  const SweepTotals totals{static_cast<size_t>(call.Integer("--total-budget", 1)),
                           call.Seconds("--total-time")};
  if (totals.any() && call.Has("--retune")) throw InvalidInput("--retune cannot go with a total");
  const std::unique_ptr<Api> api = OpenApi();
  SweepPlan plan = PlanFromFlags(call, shard, *api, deadline.token());
  for (SweepQueue& queue : plan) queue.totals = totals;

  std::vector<std::string> invalid;
  size_t count = 0;
  for (const SweepQueue& queue : plan) {
    count += queue.tasks.size();
    for (const SweepTask& task : queue.tasks) {
      if (task.state == TaskState::kFailed) invalid.push_back(TaskError(task));
    }
  }
  if (call.Has("FILE") && count > 0 && invalid.size() == count) {
    throw InvalidInput("{}", invalid.front());
  }
  invalid.erase(std::unique(invalid.begin(), invalid.end()), invalid.end());
  std::ranges::for_each(invalid, PrintNote);
  if (!call.Has("--dry-run")) {
    fmt::print(stderr, "{}\n", SweepSummary(plan, shard));
    TunePlan(plan, *api, deadline.token());
  }
  const size_t left = CountTasks(plan, TaskState::kPending);
  if (left > 0 && deadline.token().stop_requested() && !call.interrupt().stop_requested()) {
    PrintNote(
        fmt::format("the deadline has passed with {} of {} problems pending; run it again to go on",
                    left, count));
  }

  Json fields = SweepJson(plan, shard);
  fields["elapsed_s"] = watch.elapsed_s();
  if (!call.json()) {
    PrintSweepTable(plan);
    fmt::print("{}\n", SweepSummary(plan, shard));
    std::fflush(stdout);
  }
  return Conclude(call, plan, fields);
}

}  // namespace

Command SweepCommand() {
  return {
      "sweep",
      "Tune many problems, on every GPU of this host",
      "llama-3-8b.toml --dry-run",
      {
          {"FILE", "",
           "TOML or CSV of shapes; or a model's Hugging Face name, folder or config.json"},
          {"--misses", "", "Instead, tune one missed shape of each bucket", Parameter::kSwitch},
          {"--dry-run", "", "List the problems, and estimate the time", Parameter::kSwitch},
          {"--tokens", "N,N", "The lengths of a model's inputs (default: 16,128,1024)",
           Parameter::kValues},
          {"--batch", "N,N", "How many sequences a model runs together (default: 1)",
           Parameter::kValues},
          {"--tensor-parallel", "N", "The number of ranks that a model is divided among"},
          {"--quantize", "TYPE", "A model's weights are to be quantised to int4 or int8"},
          {"--deadline", "2h", "Stop the whole sweep after this long; a later run goes on"},
          {"--total-budget", "N", "Spend N trials in all, where they promise the most"},
          {"--total-time", "30m", "Spend this long in all, where it promises the most"},
          kDevicesParameter,
          {"--shard", "I/N", "Take only part I of N (default: from Slurm or Kubernetes, else all)"},
          {"--shards", "N", "The number of parts, where the scheduler gives only I"},
          {"--template", "NAME",
           "Where the file names none; of a model or misses, take only this one"},
          {"--dtype", "NAME", "Where the file names none, or in place of a model's own"},
          {"--option", "K=V", "Where the file leaves it open; may be repeated", Parameter::kValues},
          {"--tag", "TEXT", "Where the file names none"},
          {"--budget", "N", "The most configurations for each problem, whatever the file says"},
          {"--time", "30s", "How long to search for each problem, whatever the file says"},
          {"--timeout", "5s", "The longest that one run of one candidate may take"},
          {"--compile-timeout", "120s", "The longest that one compile may take"},
          {"--strategy", "NAME", "auto, exhaustive or random"},
          {"--seed", "S", "Makes each search repeatable, at some cost in speed"},
          {"--retune", "", "Measure again what is already known", Parameter::kSwitch},
      },
      RunSweepCommand};
}

}  // namespace warptune
