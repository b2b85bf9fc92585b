#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/query.h"
#include "tuner/measure/race.h"

namespace warptune {
namespace {

// On a terminal, one line that is redrawn; in a log, a line every few seconds.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (terminal_) std::fputs("\r\x1b[K", stderr);
  }

  void Show(const v1::Job& job) {
    const v1::Progress& progress = job.progress();
    const std::string phase = job.state() == v1::Job::QUEUED ? "queued" : progress.phase();
    if (phase.empty() || phase == "done") return;
    const bool first_time = progress.evaluated() > 0 && !std::exchange(has_shown_trial_, true);
    if (!terminal_ && phase == phase_ && !first_time && shown_.elapsed_s() < 3) return;
    if (!terminal_ && phase == "queued" && shown_.elapsed_s() < 1) return;
    phase_ = phase;
    shown_ = {};

    uint32_t failed = 0;
    for (const auto& entry : progress.failures()) failed += entry.second;
    std::string line = fmt::format("{}: tried {}, failed {}", phase,
                                   progress.evaluated() + progress.reused(), failed);
    if (progress.best_us() > 0) line += ", best " + FormatTime(progress.best_us());
    if (progress.has_remaining_s()) line += fmt::format(", {:.0f} s left", progress.remaining_s());
    fmt::print(stderr, fmt::runtime(terminal_ ? "\r{}\x1b[K" : "{}\n"), line);
  }

 private:
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  std::string phase_;
  bool has_shown_trial_ = false;
  Stopwatch shown_;
};

void PrintWinner(const v1::Job& job) {
  const v1::Result& result = job.result();
  const v1::Timing& timing = result.timing();
  const double time_us = timing.median_us();
  std::vector<std::vector<std::string>> rows = {
      {"problem", FormatProblem(result.context()) + " on " + job.device()},
      {"winner", FormatCandidate(result.candidate())},
      {"time",
       fmt::format("{} (spread {}, {} cache)", FormatTime(time_us), FormatTime(timing.spread_us()),
                   Lower(v1::CacheMode_Name(result.context().problem().cache())))}};
  std::vector<std::string> rates;
  if (result.flops() > 0)
    rates.push_back(fmt::format("{:.1f} GFLOP/s", result.flops() / time_us / 1e3));
  if (result.bytes() > 0)
    rates.push_back(fmt::format("{:.1f} GB/s", result.bytes() / time_us / 1e3));
  if (!rates.empty()) rows.push_back({"rate", Join(rates)});
  rows.push_back({"gain", result.default_time_us() > 0
                              ? fmt::format("{:.2f}x over the default, at {}",
                                            result.default_time_us() / time_us,
                                            FormatTime(result.default_time_us()))
                              : "the default failed"});
  const v1::Progress& progress = job.progress();
  rows.push_back({"tried", fmt::format("{} new and {} known, in {:.1f} s", progress.evaluated(),
                                       progress.reused(), progress.elapsed_s())});
  if (progress.converged()) rows.back().back() += "; stopped as no gain was likely";
  if (progress.unfinished()) rows.back().back() += "; tuning again continues the search";
  if (progress.priors() > 0) {
    rows.push_back(
        {"warm start", fmt::format("from {} related results{}", progress.priors(),
                                   progress.advised() ? ", and a model's first choices" : "")});
  }
  rows.push_back({"failures", FormatFailures(FailuresOf(progress))});
  if (!progress.warnings().empty()) {
    rows.push_back({"warnings", FormatFailures(WarningsOf(progress)) +
                                    " among the new; `warptune check` shows them"});
  }
  for (const std::string& warning : result.warnings()) {
    rows.push_back({"warning", "of the winner: " + warning});
  }
  if (result.context().emulated()) rows.push_back({"note", "emulated times say nothing of speed"});
  if (WasContended(timing)) {
    rows.push_back({"note", "something else was using the device; consider --retune"});
  }
  for (const std::string& note : result.notes()) rows.push_back({"note", note});
  PrintTable(rows);
}

int RunTune(const Invocation& call) {
  v1::TuneRequest request;
  *request.mutable_query() = ReadQuery(call);
  request.mutable_query()->set_device(call.Text("--device"));
  request.set_budget(call.Integer("--budget", 1));
  request.set_time_s(call.Seconds("--time"));
  request.set_timeout_s(call.Seconds("--timeout"));
  request.set_reference_timeout_s(call.Seconds("--reference-timeout"));
  request.set_compile_timeout_s(call.Seconds("--compile-timeout"));
  request.set_strategy(call.Text("--strategy"));
  if (call.Has("--seed")) request.set_seed(call.Integer("--seed", 0, INT64_MAX));
  request.set_retune(call.Has("--retune"));
  request.set_no_priors(call.Has("--no-priors"));

  v1::Job last;
  try {
    ProgressLine line;
    OpenApi()->Tune(request, [&](const v1::Job& job) {
      line.Show(last = job);
      return !call.interrupt().stop_requested();
    });
  } catch (const Error& error) {
    throw CommandError(error, last.has_progress() ? ToJson(last.progress()) : Json::object());
  }

  if (call.json()) {
    Json object = ToJson(last.result());
    object["device"] = last.device();
    object["warnings"] = last.result().warnings();
    object.update(ToJson(last.progress()));
    PrintJson(object);
  } else {
    PrintWinner(last);
  }
  return 0;
}

}  // namespace

Command TuneCommand() {
  return {"tune", "Find the fastest correct kernel for a problem, and store it",
          "gemm --shape M=768,N=768,K=768 --dtype f32",
          QueryParameters({
              kDeviceParameter,
              {"--budget", "N", "The most configurations to try, counting those already known"},
              {"--time", "30s", "How long to search (default: 30s, unless a budget ends it)"},
              {"--timeout", "5s", "The longest that one run of one candidate may take"},
              kReferenceTimeoutParameter,
              {"--compile-timeout", "120s", "The longest that one compile may take"},
              {"--strategy", "NAME", "auto, exhaustive or random"},
              {"--seed", "S", "Makes the search repeatable, at some cost in speed"},
              {"--no-priors", "", "Learn nothing from other problems' results", Parameter::kSwitch},
              {"--retune", "", "Measure again what is already known", Parameter::kSwitch},
          }),
          RunTune};
}

}  // namespace warptune
