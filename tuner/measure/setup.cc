#include "tuner/measure/setup.h"

#include <algorithm>

#include "base/text.h"
#include "runtime/backend.h"
#include "runtime/gpu/device.h"
#include "runtime/layout.h"
#include "tuner/build/planner.h"
#include "tuner/manifest/array_file.h"
#include "tuner/manifest/buffer_rule.h"

namespace warptune {
namespace {

constexpr double kBytesWorthMirroring = 4 << 20;

// A driver tells what a context takes only once it exists. This errs on the large side.
constexpr double kGpuContextBytes = 768 << 20;

bool IsGpu(const Problem& problem) { return !BackendOf(problem.device()).is_host; }

double BytesOf(const v1::Argument& argument, const Problem& problem) {
  if (!IsCallerBuffer(argument)) return 0;
  return static_cast<double>(BufferLayout::Of(argument, problem.scope()).bytes);
}

// What a buffer should hold before each run, and after it if it is written.
int CountImages(const v1::Argument& argument, const internal::Setup& setup) {
  return CountInputSets(setup) * (argument.kind() == v1::Argument::IN ? 1 : 2);
}

// The caller's buffers, and the reference's workspace.
double BufferBytes(const Problem& problem, const internal::Setup& setup) {
  const v1::LaunchPlan& plan = setup.reference().plan();
  double bytes = static_cast<double>(WorkspaceLayout::Of(plan, problem.scope()).bytes);
  for (const v1::Argument& argument : plan.arguments()) {
    int copies = argument.kind() == v1::Argument::INOUT ? 2 : 1;
    // On the CPU, the host's copies of each input set and its answer share the same memory.
    if (!IsGpu(problem) || problem.device().emulated()) copies += 1 + CountImages(argument, setup);
    bytes += BytesOf(argument, problem) * copies;
  }
  return bytes;
}

void RequireMemory(const v1::Device& device, std::string_view who, double bytes) {
  const auto memory = static_cast<double>(device.memory_bytes());
  if (bytes <= memory) return;
  throw InvalidInput("shape: the problem is too big for {}: {} needs {} of its {}", device.id(),
                     who, FormatBytes(bytes), FormatBytes(memory));
}

}  // namespace

internal::Setup DescribeSetup(const Problem& problem, const v1::LaunchPlan& reference) {
  internal::Setup setup;
  setup.set_cache(problem.spec().cache());
  *setup.mutable_reference()->mutable_plan() = reference;
  for (const auto& [name, value] : problem.scope().entries()) {
    (*setup.mutable_scope())[name] = value.ToProto();
  }
  for (int i = 0; const ArgumentSpec& spec : problem.source().arguments) {
    const v1::Argument& argument = reference.arguments(i++);
    if (!IsCallerBuffer(argument)) continue;
    internal::BufferRule& rule = (*setup.mutable_rules())[spec.name];
    rule = BufferRuleOf(spec, GetDType(argument.dtype()), problem.scope());
    rule.set_confidential(problem.source().confidential);
    rule.set_unchecked(problem.source().standard == Standard::kNothing);
    // Only a reference can tell what integers it takes, and what they give.
    if (!problem.source().runs_reference()) rule.clear_wide_input();
  }
  return setup;
}

void RequireInputs(const Problem& problem, const v1::LaunchPlan& reference) {
  const Template& source = problem.source();
  if (source.standard == Standard::kCaller) {
    throw CannotCheck(InvalidInput(
        "{} has no reference, and nothing has told its right outputs for this problem; tune it "
        "from Python, with kernel.tune(inputs, reference=function)",
        source.name));
  }

  const auto cannot_check = [&](const ArgumentSpec& spec, const std::string& why) {
    return CannotCheck(spec.where.Complain(fmt::format(
        "{}. Name inputs and answers that suit this problem, or tune it on real tensors with "
        "kernel.tune(inputs{})",
        why, source.runs_reference() ? "" : ", reference=function")));
  };
  const internal::Setup setup = DescribeSetup(problem, reference);
  for (int i = 0; const ArgumentSpec& spec : source.arguments) {
    const v1::Argument& argument = reference.arguments(i++);
    if (!IsCallerBuffer(argument)) continue;
    const internal::BufferRule& rule = setup.rules().at(spec.name);
    const auto require_fit = [&](const internal::Generator& generator) {
      if (!generator.has_file()) return;
      const auto why = ArrayFile(generator.file().path())
                           .Mismatch(BufferLayout::Of(argument, problem.scope()), spec.name);
      if (why) throw cannot_check(spec, *why);
    };
    std::ranges::for_each(rule.inputs(), require_fit);
    require_fit(rule.answer());
    if (source.standard != Standard::kAnswers) continue;
    if (rule.inputs_size() > 1) {
      throw spec.where.Complain("answers are for one set of inputs, so more need a reference");
    }
    if (spec.kind != v1::Argument::IN && !rule.has_answer()) {
      throw cannot_check(spec, "no `answer` applies");
    }
  }
}

bool ReadsFiles(const internal::Setup& setup) {
  return std::ranges::any_of(setup.rules(), [](const auto& entry) {
    return entry.second.answer().has_file() ||
           std::ranges::any_of(entry.second.inputs(), &internal::Generator::has_file);
  });
}

bool HasWideSet(const internal::Setup& setup) {
  return std::ranges::any_of(setup.rules(),
                             [](const auto& entry) { return entry.second.has_wide_input(); });
}

int CountInputSets(const internal::Setup& setup) {
  int sets = 1;
  for (const auto& entry : setup.rules()) sets = std::max(sets, entry.second.inputs_size());
  return sets + HasWideSet(setup);
}

double BytesToTune(const Problem& problem, const internal::Setup& setup) {
  const bool flushes = IsGpu(problem) && setup.cache() == v1::COLD;
  return BufferBytes(problem, setup) +
         (flushes ? static_cast<double>(FlushBytes(problem.device())) : 0);
}

bool WantsMirrors(const Problem& problem, const internal::Setup& setup) {
  return IsGpu(problem) && BufferBytes(problem, setup) >= kBytesWorthMirroring;
}

double BytesLeftByWorker(const Problem& problem, double free_bytes) {
  const internal::Setup setup = DescribeSetup(problem, PlanReference(problem).plan);
  const double left =
      free_bytes - (IsGpu(problem) ? kGpuContextBytes : 0) - BytesToTune(problem, setup);
  if (left <= 0 || !WantsMirrors(problem, setup)) return left;
  double mirrors = 0;
  for (const v1::Argument& argument : setup.reference().plan().arguments()) {
    mirrors += BytesOf(argument, problem) * CountImages(argument, setup);
  }
  return left - std::min(mirrors, kMirrorShare * left);
}

void RequireRoomToRun(const Problem& problem, const v1::LaunchPlan& plan) {
  double bytes = 0;
  for (const v1::Argument& argument : plan.arguments()) bytes += BytesOf(argument, problem);
  RequireMemory(problem.device(), "it", bytes);
}

void RequireRoomToTune(const Problem& problem) {
  RequireMemory(problem.device(), "tuning",
                BytesToTune(problem, DescribeSetup(problem, PlanReference(problem).plan)));
}

}  // namespace warptune
