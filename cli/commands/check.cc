#include "tuner/measure/check.h"

#include <set>

#include "base/text.h"
#include "cli/output.h"
#include "cli/query.h"
#include "server/build_system.h"
#include "tuner/measure/emulation.h"
#include "tuner/measure/proof.h"

namespace warptune {
namespace {

// No fault was found, but the emulator could not run everything.
constexpr int kExitNotChecked = 3;

// The template with only the kernel that was asked for, if one was.
std::shared_ptr<const Template> LoadChecked(const v1::Query& query, const std::string& kernel) {
  Template source = *LoadLocally(query);
  source.confidential = false;  // Findings go only to the user's terminal.
  if (!kernel.empty()) {
    source.kernels = {source.kernels[FindName("kernel", kernel, NamesOf(source.kernels))]};
  }
  return std::make_shared<const Template>(std::move(source));
}

// Checks configurations at one shape after another, and says what it finds.
class Checker {
 public:
  Checker(const Invocation& call, const Space& space, CompilePool& pool)
      : call_(call), space_(space), pool_(pool) {}

  void CheckOwnShape(const std::vector<Point>& points) {
    const auto checked = [&](const v1::Trial& trial, const std::vector<PerformanceWarning>& drawn) {
      if (IsBeyondEmulator(trial.failure().message())) {
        ++skipped_;
      } else {
        ++kernels_[trial.candidate().kernel()];
      }
      for (const PerformanceWarning& warning : drawn) Warn(trial.candidate(), warning);
      Note(space_, trial);
    };
    Check(space_, points, pool_, timeouts_, checked, call_.interrupt());
  }

  // Each shape costs a worker, so a kernel's points share the neighbours of the first of them.
  void CheckNeighbours(const std::vector<Point>& points) {
    std::map<uint32_t, std::vector<Point>> by_kernel;
    for (const Point& point : points) {
      if (!failed_.contains(point)) by_kernel[point.kernel].push_back(point);
    }
    for (const auto& [kernel, own] : by_kernel) {
      size_t count = space_.kernel(kernel).vouched ? 0 : kRaggedNeighbours;
      if (call_.Has("--neighbours")) count = call_.Integer("--neighbours", 0);
      if (count == 0) continue;
      for (const Problem& neighbour : RaggedNeighbours(space_, own.front(), count)) {
        CheckAt(Space(neighbour), own);
      }
    }
  }

  // Returns the exit status.
  int Summarize(size_t tried) const {
    const size_t checked = tried - skipped_;
    const std::string& device = space_.problem().device().name();
    if (call_.json()) {
      PrintJson({{"checked", checked},
                 {"neighbours", neighbours_},
                 {"failures", failures_},
                 {"kernels", kernels_},
                 {"findings", findings_},
                 {"not_checked", not_checked_},
                 {"warnings", warnings_},
                 {"device", device}});
    } else {
      fmt::print("checked {} configurations on {}{}; failures: {}\n", checked, device,
                 neighbours_.empty() ? ""
                                     : fmt::format(", and at {} more shape{}", neighbours_.size(),
                                                   neighbours_.size() == 1 ? "" : "s"),
                 FormatFailures(failures_));
      if (!not_checked_.empty()) {
        fmt::print("the emulator could not run {}; use --device to check on a real GPU\n",
                   not_checked_.size());
      }
    }
    if (!failures_.empty()) return 1;
    return not_checked_.empty() ? 0 : kExitNotChecked;
  }

 private:
  void CheckAt(const Space& there, const std::vector<Point>& points) {
    std::vector<Point> legal;
    for (const Point& point : points) {
      const std::optional<Point> same = there.Find(space_.ToCandidate(point));
      if (same && !failed_.contains(point)) legal.push_back(*same);
    }
    if (legal.empty()) return;
    const auto checked = [&](const v1::Trial& trial, const auto&) { Note(there, trial); };
    try {
      Check(there, legal, pool_, timeouts_, checked, call_.interrupt());
      neighbours_.insert(ShapeOf(there.problem().spec()));
    } catch (const Error& error) {
      if (error.code() != Error::Code::kFailed) throw;
      PrintNote(fmt::format("{} is left out: {}", FormatSizes(there.problem().spec().shape()),
                            error.what()));
    }
  }

  void Warn(const v1::Candidate& candidate, const PerformanceWarning& warning) {
    warnings_.push_back(ToJson(candidate));
    warnings_.back().update({{"code", warning.code}, {"message", warning.text}});
    if (!call_.json()) fmt::print("{}: warning: {}\n", FormatCandidate(candidate), warning.text);
  }

  void Note(const Space& there, const v1::Trial& trial) {
    if (!trial.has_failure()) return;
    const v1::Problem& problem = there.problem().spec();
    const std::string& message = trial.failure().message();
    const bool found = !IsBeyondEmulator(message);
    const std::string kind = found ? FailureName(trial.failure().kind()) : "not checked";
    failed_.insert(space_.Find(trial.candidate()).value());
    Json entry = ToJson(trial.candidate());
    entry.update({{"shape", ShapeOf(problem)}, {"message", message}});
    if (found) {
      ++failures_[kind];
      entry["kind"] = kind;
    }
    (found ? findings_ : not_checked_).push_back(std::move(entry));
    if (call_.json()) return;
    fmt::print("{}{}: {}: {}\n", FormatCandidate(trial.candidate()),
               &there == &space_ ? "" : " at " + FormatSizes(problem.shape()), kind, message);
  }

  const Invocation& call_;
  const Space& space_;
  CompilePool& pool_;
  const Timeouts timeouts_{space_.problem().device(), call_.Seconds("--timeout"),
                           call_.Seconds("--reference-timeout")};
  std::set<Point> failed_;
  std::set<Shape> neighbours_;
  size_t skipped_ = 0;  // configurations that the emulator could not run at their own shape
  Json findings_ = Json::array(), not_checked_ = Json::array(), warnings_ = Json::array();
  std::map<std::string, uint32_t> failures_, kernels_;
};

int RunCheck(const Invocation& call) {
  const v1::Query query = ReadQuery(call);
  const auto source = LoadChecked(query, call.Text("--kernel"));
  const int64_t seed = call.Integer("--seed", 0, INT64_MAX);
  const size_t budget = call.Has("--all") ? SIZE_MAX : call.Integer("--budget", 1);

  WorkerProgram program;
  const bool emulate = !call.Has("--device");
  if (emulate) {
    const std::vector<std::string> archs = {"sm_90a", "sm_80", "sm_75", "sm_90"};
    const size_t arch = call.Has("--arch") ? FindName("arch", call.Text("--arch"), archs) : 0;
    program.environment = {"WARPTUNE_EMULATE=" + archs[arch % 3],
                           fmt::format("WARPTUNE_EMULATE_SEED={}", seed)};
  } else if (call.Has("--arch")) {
    throw InvalidInput("give --arch for the emulator or --device for a real device, not both");
  }
  BuildSystem build_system(UserHome(), program);
  if (emulate && build_system.host.Report("cuda").devices().empty()) {
    throw Unavailable("the emulator is missing: {}", build_system.host.Report("cuda").driver());
  }
  const Problem problem(source, query,
                        build_system.host.Find(emulate ? "cuda" : call.Text("--device")));
  const Space space(problem);
  Validate(space);
  for (const std::string& note : source->notes) PrintNote(note);

  const std::vector<Point> points = CoveringPoints(space, budget, seed);
  Checker checker(call, space, build_system.pool);
  try {
    checker.CheckOwnShape(points);
  } catch (const Error& error) {
    if (!IsBeyondEmulator(error.what())) throw;
    PrintNote(fmt::format("nothing was checked: {}", error.what()));
    if (call.json()) PrintJson({{"checked", 0}, {"error", error.what()}});
    return kExitNotChecked;
  }
  checker.CheckNeighbours(points);
  return checker.Summarize(points.size());
}

}  // namespace

Command CheckCommand() {
  return {"check", "Run a template's kernels against its reference, on the emulator by default",
          "gemm --shape 65x72x40 --dtype f16 --arch sm_90a",
          QueryParameters({
              {"--arch", "ARCH", "The GPU to emulate: sm_75, sm_80 or sm_90a (the default)"},
              {"--device", "ID", "A real device to use instead: cpu, cuda:0, hip:0"},
              {"--kernel", "NAME", "Only this kernel"},
              {"--budget", "N", "How many configurations (default: enough to cover each value)"},
              {"--all", "", "Every configuration", Parameter::kSwitch},
              {"--neighbours", "N", "Ragged shapes to try too (default: 8, or 0 if vouched for)"},
              {"--timeout", "600s", "The longest that one run may take"},
              kReferenceTimeoutParameter,
              {"--seed", "S", "For the sample and the order of warps (default: 0)"},
          }),
          RunCheck};
}

}  // namespace warptune
