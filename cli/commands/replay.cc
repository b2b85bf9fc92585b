#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "tuner/formats/recording.h"
#include "tuner/predict/recorded_problems.h"

namespace warptune {
namespace {

constexpr size_t kReportedBudgets[] = {10, 25, 50, 100, 200, 500, 1000};
constexpr int64_t kMostSharedBytesOfGpus = 227 << 10;

using RecordedFile = std::vector<RecordedProblem>;

void NoteUnusedLaunches(const Recordings& recordings, const std::string& file, int64_t units) {
  size_t launches = 0;
  for (const Recording& part : recordings.parts) {
    launches += std::ranges::count_if(part.trials, &v1::Trial::has_launch);
  }
  if (units == 0 && launches > 0)
    PrintNote(file + " has launches, which are used only with --units");
  if (units > 0 && launches < recordings.size()) {
    PrintNote(
        fmt::format("{} lacks launch.blocks in {} of {} rows, and a model that has learnt from "
                    "launches passes over those",
                    file, recordings.size() - launches, recordings.size()));
  }
}

// Files do not say which device they are of, so each goes by a number. 0 is the one replayed.
RecordedFile ReadRecordedFile(const std::string& file, size_t device, int64_t units) {
  Recordings recordings = Recordings::Read(file);
  const auto is_unlike = [&](const Recording& part) {
    const Subject &first = recordings.parts[0].subject, &subject = part.subject;
    return subject.device != first.device || subject.name != first.name ||
           (subject.problem != first.problem && part.problem.ByteSizeLong() == 0);
  };
  if (std::ranges::any_of(recordings.parts, is_unlike)) {
    throw InvalidInput(
        "{} has the results of {} problems or devices, and a replay takes one, or else those of "
        "one device with shape. and option. columns",
        file, recordings.parts.size());
  }
  if (recordings.interrupted) PrintNote(file + " ends early; its whole records are used");
  NoteUnusedLaunches(recordings, file, units);

  RecordedFile problems;
  std::ranges::sort(recordings.parts, {}, &Recording::subject);
  for (Recording& part : recordings.parts) {
    const auto is_timed = [](const v1::Trial& trial) { return trial.has_timing(); };
    if (recordings.parts.size() > 1 && std::ranges::none_of(part.trials, is_timed)) {
      PrintNote(fmt::format("{}: left out {}, as no configuration has a time", file,
                            part.subject.problem));
      continue;
    }
    for (v1::Trial& trial : part.trials) trial.mutable_launch()->set_units(units);
    v1::Context context;
    *context.mutable_problem() = std::move(part.problem);
    context.set_device_key(fmt::format("recorded/{}", device));
    try {
      problems.push_back({std::move(context), RecordedSpace(std::move(part.trials))});
    } catch (const Error& error) {
      throw InvalidInput("{}: {}", file, error.what());
    }
  }
  if (problems.empty()) throw InvalidInput("{}: no configuration has a time", file);
  return problems;
}

// "A, B", of the first problem.
std::string DimensionsOf(const RecordedFile& file) {
  std::set<std::string> names;
  for (const auto& [name, size] : file[0].context.problem().shape()) names.insert(name);
  return Join(names);
}

void RequireRelated(const RecordedFile& prior, const std::string& prior_name,
                    const RecordedFile& replayed, const std::string& name) {
  const std::string theirs = DimensionsOf(prior), ours = DimensionsOf(replayed);
  if (!theirs.empty() && !ours.empty() && theirs != ours) {
    throw InvalidInput("--prior: {} has the dimensions {}, and {} has {}", prior_name, theirs, name,
                       ours);
  }
  for (const RecordedProblem& known : prior) {
    for (const RecordedProblem& problem : replayed) {
      if (!ToPrior(known.space.trials(), problem.space.legends()).empty()) return;
    }
  }
  throw InvalidInput(
      "--prior: no configuration in {} has the parameters and values of {}, which has {}",
      prior_name, name, Join(replayed[0].space.legends()[0].parameters));
}

// Each counts as being of another device, except for the first where problems have shapes.
std::vector<RecordedFile> ReadPriorFiles(const Invocation& call, const RecordedFile& replayed) {
  const std::vector<std::string>&files = call.All("--prior"), &units = call.All("--prior-units");
  if (units.size() > files.size()) throw InvalidInput("there are more --prior-units than priors");
  const bool has_shapes = !replayed[0].context.problem().shape().empty();
  std::vector<RecordedFile> priors;
  for (size_t i = 0; i < files.size(); ++i) {
    const int64_t count =
        i < units.size() ? ParseInteger(units[i]).value_or(0) : call.Integer("--units", 1);
    if (i < units.size() && (count < 1 || count > INT32_MAX)) {
      throw InvalidInput("--prior-units: expected a positive number, got '{}'", units[i]);
    }
    priors.push_back(ReadRecordedFile(files[i], has_shapes ? i : i + 1, count));
    RequireRelated(priors.back(), files[i], replayed, call.Text("FILE"));
  }
  return priors;
}

// A search that has ended keeps its last fraction.
double FractionAfter(const Replayed& run, size_t trials) {
  return run.fractions[std::min(trials, run.fractions.size()) - 1];
}

// What all the seeds have come to.
struct Replays {
  std::vector<Replayed> runs;  // for each seed, one for each problem
  size_t seeds = 0, trials = 0, tuned = 0;
  v1::ModelScore model;

  template <class Measure>
  double Mean(const Measure& measure) const {
    double sum = 0;
    for (const Replayed& run : runs) sum += measure(run);
    return sum / static_cast<double>(runs.size());
  }

  double MeanAfter(size_t budget) const {
    return Mean([&](const Replayed& run) { return FractionAfter(run, budget); });
  }

  double StandardError() const {
    const double mean = MeanAfter(SIZE_MAX);
    const auto square = [&](const Replayed& run) {
      return std::pow(run.fractions.back() - mean, 2);
    };
    return std::sqrt(Mean(square) / std::max<double>(runs.size() - 1, 1));
  }

  double TenthPercentile() const {
    std::vector<double> fractions;
    fractions.reserve(runs.size());
    for (const Replayed& run : runs) fractions.push_back(run.fractions.back());
    std::ranges::sort(fractions);
    const double place = 0.1 * static_cast<double>(fractions.size() - 1);
    return std::lerp(fractions[std::floor(place)], fractions[std::ceil(place)],
                     place - std::floor(place));
  }
};

void PrintReplays(const RecordedFile& problems, const Replays& replays, bool is_sweep, bool json) {
  const std::vector<Replayed>& runs = replays.runs;
  const double mean = replays.MeanAfter(SIZE_MAX), error = replays.StandardError();
  const double evaluated =
      static_cast<double>(replays.trials) / (is_sweep ? replays.seeds : runs.size());
  const double suggest_us =
      replays.Mean([](const Replayed& run) { return run.suggest_us; }) / evaluated;
  const double slowest_us =
      std::ranges::max(runs, {}, &Replayed::slowest_suggest_us).slowest_suggest_us;
  const double tuned = static_cast<double>(replays.tuned) / replays.seeds;
  size_t count = 0;
  for (const RecordedProblem& problem : problems) count += problem.space.size();
  const bool is_one = problems.size() == 1;
  const double best_us = problems[0].space.best_us();

  Json curve = Json::object();
  std::vector<std::vector<std::string>> rows = {
      {"space", is_one
                    ? fmt::format("{} configurations, the best at {}", count, FormatTime(best_us))
                    : fmt::format("{} configurations of {} problems", count, problems.size())}};
  if (replays.model.held_out() > 0) rows.push_back({"model", FormatModelScore(replays.model)});
  for (const size_t budget : kReportedBudgets) {
    if (is_sweep || static_cast<double>(budget) > evaluated) break;
    curve[std::to_string(budget)] = replays.MeanAfter(budget);
    rows.push_back(
        {fmt::format("after {}", budget), fmt::format("{:.3f}", replays.MeanAfter(budget))});
  }
  rows.push_back(
      {"fraction of optimum", fmt::format("{:.3f} +- {:.3f}, after {:.4g} trials, over {} seeds",
                                          mean, error, evaluated, replays.seeds)});
  if (!is_one)
    rows.push_back({"tenth percentile", fmt::format("{:.3f}", replays.TenthPercentile())});
  if (is_sweep) rows.push_back({"problems tuned", fmt::format("{:.4g}", tuned)});
  if (slowest_us > 0) {
    rows.push_back({"suggestion", fmt::format("{}; the slowest {}", FormatTime(suggest_us),
                                              FormatTime(slowest_us))});
  }
  if (!json) return PrintTable(rows);
  PrintJson({{"mean_fraction", mean},
             {"p10_fraction", replays.TenthPercentile()},
             {"standard_error", error},
             {"mean_fraction_after", curve},
             {"evaluated", evaluated},
             {"seeds", replays.seeds},
             {"problems", problems.size()},
             {"tuned", tuned},
             {"count", count},
             {"best_time_us", is_one ? Json(best_us) : Json()},
             {"model", replays.model.held_out() > 0 ? ToJson(replays.model) : Json()},
             {"suggest_us", suggest_us},
             {"slowest_suggest_us", slowest_us}});
}

// All that the files hold; or with a budget, what a cold search of each problem sees.
std::vector<Experience::Known> KnownOf(const std::vector<RecordedFile>& files, size_t budget,
                                       Random& random, const std::stop_token& stop) {
  std::vector<Experience::Known> known;
  for (const RecordedFile& file : files) {
    for (const auto& [context, space] : file) {
      known.push_back({&context, budget == 0
                                     ? space.trials()
                                     : space
                                           .Replay({.budget = budget}, random.Next(),
                                                   {.launch_of = space.launches()}, {}, stop)
                                           .trials});
    }
  }
  return known;
}

// With one trial, a problem that has a shape gets what a lookup would give.
Replayed Search(const RecordedProblem& problem, const Experience& experience,
                const ReplayOptions& options, uint64_t seed, const std::stop_token& stop) {
  if (options.budget == 1 && options.strategy == "auto" &&
      !problem.context.problem().shape().empty()) {
    return {.fractions = {FractionAt(problem.space, experience.LookUp(problem).point)}};
  }
  Replayed run = problem.space.Replay(options, seed, experience.HintsFor(problem), {}, stop);
  run.trials = {};
  return run;
}

int RunReplay(const Invocation& call) {
  const ReplayOptions options{
      .strategy = call.Has("--strategy") ? call.Text("--strategy") : "auto",
      .budget = static_cast<size_t>(call.Integer("--budget", 1)),
      .batch = static_cast<size_t>(std::max<int64_t>(call.Integer("--batch", 1, 256), 1))};
  Replays replays{.seeds = std::max<size_t>(call.Integer("--seeds", 1, 100'000), 1)};
  const size_t prior_budget = call.Integer("--prior-budget", 1), total = call.Integer("--sweep", 1);
  if (prior_budget > 0 && !call.Has("--prior"))
    throw InvalidInput("--prior-budget needs a --prior");
  if (total > 0 && (call.Has("--budget") || call.Has("--batch") || call.Has("--strategy"))) {
    throw InvalidInput("--sweep takes no --budget, --batch or --strategy");
  }
  const auto shared_bytes = static_cast<double>(
      call.Has("--shared-bytes") ? call.Integer("--shared-bytes", 0) : kMostSharedBytesOfGpus);
  const RecordedFile problems = ReadRecordedFile(call.Text("FILE"), 0, call.Integer("--units", 1));
  const std::vector<RecordedFile> priors = ReadPriorFiles(call, problems);

  const std::stop_token& stop = call.interrupt();
  Random random(call.Integer("--seed", 0, INT64_MAX));
  std::optional<Experience> experience;
  for (size_t i = 0; i < replays.seeds; ++i) {
    Random own(random.Next());
    const uint64_t seed = own.Next();
    if (total > 0) {
      const ReplayedSweep sweep = ReplaySweep(
          problems, total, KnownOf(priors, prior_budget, own, stop), shared_bytes, seed, stop);
      for (const double fraction : sweep.fractions)
        replays.runs.push_back({.fractions = {fraction}});
      replays.trials += sweep.trials;
      replays.tuned += sweep.tuned;
      replays.model = sweep.model;
      continue;
    }
    if (!experience || prior_budget > 0) {
      experience.emplace(KnownOf(priors, prior_budget, own, stop), problems[0].context.device_key(),
                         shared_bytes, stop);
    }
    replays.model = experience->model().score();
    for (const RecordedProblem& problem : problems) {
      replays.trials += replays.runs.emplace_back(Search(problem, *experience, options, seed, stop))
                            .fractions.size();
      ++replays.tuned;
    }
  }
  PrintReplays(problems, replays, total > 0, call.json());
  return 0;
}

}  // namespace

Command ReplayCommand() {
  return {"replay",
          "Score searches, lookups or a sweep on results that were measured beforehand",
          "gemm_h100.csv --budget 50 --seeds 20 --prior gemm_a100.csv --prior-budget 100",
          {
              {"FILE", "", "CSV, T4, KTT's JSON or a Kernel Tuner cache; may be gzipped",
               Parameter::kRequired},
              {"--budget", "N", "Trials for each search (default: until it stops by itself)"},
              {"--sweep", "N", "Instead, spend N trials over all the problems together"},
              {"--seeds", "S", "How many searches to average (default: 1)"},
              {"--seed", "S", "Where their seeds come from (default: 0)"},
              {"--prior", "FILE", "Results to start from, the closest first; may be repeated",
               Parameter::kValues},
              {"--prior-budget", "N", "Keep only what a search of N trials sees of each prior"},
              {"--units", "N", "The device's multiprocessors, for a file that has launches"},
              {"--prior-units", "N", "Those of each prior in turn (default: --units)",
               Parameter::kValues},
              {"--shared-bytes", "N", "The most shared memory of a block (default: an H100's)"},
              {"--strategy", "NAME", "auto, exhaustive or random"},
              {"--batch", "N", "Suggestions that await their outcomes at a time (default: 1)"},
          },
          RunReplay};
}

}  // namespace warptune
