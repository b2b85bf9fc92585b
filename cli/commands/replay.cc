#include "tuner/search/replay.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "tuner/formats/recording.h"

namespace warptune {
namespace {

constexpr size_t kReportedBudgets[] = {10, 25, 50, 100, 200, 500, 1000};

RecordedSpace ReadRecordedSpace(const std::string& file) {
  Recordings recordings = Recordings::Read(file);
  if (recordings.parts.size() > 1) {
    throw InvalidInput("{} has the results of {} problems or devices, and a replay takes one", file,
                       recordings.parts.size());
  }
  if (recordings.interrupted) PrintNote(file + " ends early; its whole records are used");
  try {
    return RecordedSpace(std::move(recordings.parts[0].trials));
  } catch (const Error& error) {
    throw InvalidInput("{}: {}", file, error.what());
  }
}

// A search that has ended keeps its last fraction.
double FractionAfter(const Replayed& run, size_t trials) {
  return run.fractions[std::min(trials, run.fractions.size()) - 1];
}

template <class Measure>
double MeanOver(const std::vector<Replayed>& runs, const Measure& measure) {
  double sum = 0;
  for (const Replayed& run : runs) sum += measure(run);
  return sum / static_cast<double>(runs.size());
}

void PrintReplays(const RecordedSpace& space, const std::vector<Replayed>& runs, bool json) {
  const auto mean_after = [&](size_t trials) {
    return MeanOver(runs, [&](const Replayed& run) { return FractionAfter(run, trials); });
  };
  const double mean = mean_after(SIZE_MAX);
  const double variance =
      MeanOver(runs, [&](const Replayed& run) { return std::pow(run.fractions.back() - mean, 2); });
  const double error = std::sqrt(variance / std::max<double>(runs.size() - 1, 1));
  const double evaluated = MeanOver(runs, [](const Replayed& run) { return run.fractions.size(); });
  const double suggest_us =
      MeanOver(runs, [](const Replayed& run) { return run.suggest_us; }) / evaluated;
  const double slowest_us =
      std::ranges::max(runs, {}, &Replayed::slowest_suggest_us).slowest_suggest_us;

  Json curve = Json::object();
  std::vector<std::vector<std::string>> rows = {
      {"space", fmt::format("{} configurations, the best at {}", space.size(),
                            FormatTime(space.best_us()))}};
  for (const size_t budget : kReportedBudgets) {
    if (static_cast<double>(budget) > evaluated) break;
    curve[std::to_string(budget)] = mean_after(budget);
    rows.push_back({fmt::format("after {}", budget), fmt::format("{:.3f}", mean_after(budget))});
  }
  rows.push_back(
      {"fraction of optimum", fmt::format("{:.3f} +- {:.3f}, after {:.4g} trials, over {} seeds",
                                          mean, error, evaluated, runs.size())});
  rows.push_back({"suggestion", fmt::format("{}; the slowest {}", FormatTime(suggest_us),
                                            FormatTime(slowest_us))});
  if (json) {
    PrintJson({{"mean_fraction", mean},
               {"standard_error", error},
               {"mean_fraction_after", curve},
               {"evaluated", evaluated},
               {"seeds", runs.size()},
               {"count", space.size()},
               {"best_time_us", space.best_us()},
               {"suggest_us", suggest_us},
               {"slowest_suggest_us", slowest_us}});
  } else {
    PrintTable(rows);
  }
}

int RunReplay(const Invocation& call) {
  const ReplayOptions options{
      .strategy = call.Has("--strategy") ? call.Text("--strategy") : "auto",
      .budget = static_cast<size_t>(call.Integer("--budget", 1)),
      .batch = static_cast<size_t>(std::max<int64_t>(call.Integer("--batch", 1, 256), 1))};
  const int64_t seeds = std::max<int64_t>(call.Integer("--seeds", 1, 100'000), 1);
  const ReplayOptions cold{.budget = static_cast<size_t>(call.Integer("--prior-budget", 1))};
  if (cold.budget > 0 && !call.Has("--prior")) throw InvalidInput("--prior-budget needs a --prior");

  const RecordedSpace space = ReadRecordedSpace(call.Text("FILE"));
  std::vector<RecordedSpace> others;
  std::vector<Prior> whole;
  for (const std::string& file : call.All("--prior")) {
    whole.push_back(
        ToPrior(others.emplace_back(ReadRecordedSpace(file)).trials(), space.legends()));
    if (whole.back().empty()) {
      throw InvalidInput("--prior: no configuration in {} has the parameters and values of {}",
                         file, call.Text("FILE"));
    }
  }

  Random random(call.Integer("--seed", 0, INT64_MAX));
  std::vector<Replayed> runs;
  while (std::ssize(runs) < seeds) {
    Random own(random.Next());
    const uint64_t seed = own.Next();
    std::vector<Prior> priors = cold.budget == 0 ? whole : std::vector<Prior>();
    for (size_t i = priors.size(); i < others.size(); ++i) {
      priors.push_back(ToPrior(others[i].Replay(cold, own.Next(), {}, call.interrupt()).trials,
                               space.legends()));
    }
    runs.push_back(space.Replay(options, seed, std::move(priors), call.interrupt()));
    runs.back().trials = {};
  }
  PrintReplays(space, runs, call.json());
  return 0;
}

}  // namespace

Command ReplayCommand() {
  return {"replay",
          "Score the search on a space that was measured beforehand",
          "gemm_h100.csv --budget 50 --seeds 20 --prior gemm_a100.csv --prior-budget 100",
          {
              {"FILE", "", "CSV, T4, KTT's JSON or a Kernel Tuner cache; may be gzipped",
               Parameter::kRequired},
              {"--budget", "N", "Trials for each search (default: until it stops by itself)"},
              {"--seeds", "S", "How many searches to average (default: 1)"},
              {"--seed", "S", "Where their seeds come from (default: 0)"},
              {"--prior", "FILE", "Results to start from, the closest first; may be repeated",
               Parameter::kValues},
              {"--prior-budget", "N", "Keep only what a search of N trials sees of each prior"},
              {"--strategy", "NAME", "auto, exhaustive or random"},
              {"--batch", "N", "Suggestions that await their outcomes at a time (default: 1)"},
          },
          RunReplay};
}

}  // namespace warptune
