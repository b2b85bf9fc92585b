#include "tuner/measure/real_runner.h"

#include <algorithm>

#include "runtime/launch.h"
#include "tuner/build/failure.h"
#include "tuner/measure/caller_builds.h"
#include "tuner/measure/capture.h"
#include "tuner/measure/setup.h"

namespace warptune {
namespace {

constexpr double kJudgeTimeoutS = 600;

}  // namespace

RealRunner::RealRunner(const Space& space, RealInputs& inputs, CompilePool& pool, Timeouts timeouts,
                       std::function<void()> waiting_for_memory, const std::stop_token& stop)
    : space_(space),
      inputs_(inputs),
      pool_(pool),
      timeouts_(timeouts),
      waiting_for_memory_(std::move(waiting_for_memory)),
      stop_(stop),
      judged_(
          std::ranges::any_of(inputs.capture.buffers(), &v1::Capture::Buffer::has_output_offset)) {}

// Where the device has room for only one of the workers, they take turns.
WorkerRunner& RealRunner::Start(std::optional<WorkerRunner>& runner, const Problem& problem) {
  const auto make_room = [this, self = &runner] {
    bool released = false;
    for (auto* other : {&real_, &generated_, &generated_with_real_scalars_}) {
      if (other != self && *other) released |= (*other)->Release();
    }
    if (!released) waiting_for_memory_();
  };
  return runner ? *runner : runner.emplace(problem, pool_, timeouts_, make_room, stop_);
}

void RealRunner::Prepare() {
  if (real_) return;
  const Template& source = problem_.source();
  const Planned reference = PlanReference(problem_);
  // A caller that judges may want only one run, so the other worker waits until it is needed.
  const bool backed_up = !judged_ && CanGenerateInputs();
  const bool has_answers = BringsAnswers(inputs_.capture);
  const bool replaceable = !has_answers && (backed_up || source.standard == Standard::kNothing);
  if (replaceable) RefusePlaceholders(problem_, reference.plan, inputs_.capture);

  internal::Setup setup = DescribeRealSetup(problem_, reference.plan, inputs_.capture);
  for (auto& [name, rule] : *setup.mutable_rules()) {
    if (backed_up) rule.set_may_be_constant(true);
  }
  if (!has_answers && source.runs_reference()) {
    setup.mutable_reference()->set_code(BuildReference(source, reference.recipe, pool_, stop_));
  }
  std::optional<v1::Failure> failure = Start(real_, problem_).Use(std::move(setup));
  if (!failure) return;
  Conceal(*failure);
  if (has_answers) throw Failed("the given answers are of no use: {}", failure->message());
  throw Error(replaceable ? Error::Code::kNotFound : Error::Code::kFailed,
              "the reference fails on the given inputs: " + failure->message());
}

bool RealRunner::CanGenerateInputs() {
  if (can_generate_) return *can_generate_;
  const Template& source = problem_.source();
  can_generate_ = source.runs_reference() || source.standard == Standard::kAnswers;
  if (source.standard == Standard::kCaller) {
    inputs_.notes.emplace_back(
        "it was verified on the given inputs alone, as the template has no reference");
  }
  if (!*can_generate_) return false;
  try {
    Start(generated_, with_examples_.emplace(problem_.WithShape(ShapeOf(problem_.spec()))))
        .RequirePrepared();
  } catch (const Error& error) {
    const bool unsuited =
        error.code() == Error::Code::kFailed || dynamic_cast<const CannotCheck*>(&error) != nullptr;
    if (!unsuited || !(source.runs_reference() || BringsAnswers(inputs_.capture))) throw;
    inputs_.notes.push_back(fmt::format(
        "it was verified on the given inputs alone, as the template's own will not do: {}",
        error.what()));
    can_generate_ = false;
  }
  return *can_generate_;
}

WorkerRunner& RealRunner::GeneratedFor(const v1::LaunchPlan& plan) {
  const v1::Guard* guard = FailedGuard(plan, with_examples_->scope());
  if (guard == nullptr) return *generated_;
  if (problem_.source().standard == Standard::kAnswers) {
    throw InvalidInput("the answers are for the scalars' examples, which must meet {}",
                       guard->text());
  }
  return Start(generated_with_real_scalars_, problem_);
}

internal::Reply RealRunner::Run(WorkerRunner::Mode mode, const BuiltPoint& built, double best_us) {
  Prepare();
  if (mode == internal::Run::LAP) return RunOnReal(mode, built, best_us);

  // The caller's verdict comes before the timing, which it may spare.
  const bool times_later = judged_ && mode == internal::Run::TRIAL && !problem_.device().emulated();
  internal::Reply reply = RunOnReal(times_later ? internal::Run::VERIFY : mode, built, best_us);
  if (judged_ && !reply.has_failure()) {
    if (const auto failure = Judge(built.point)) *reply.mutable_failure() = *failure;
  }
  if (times_later && !reply.has_failure()) reply = RunOnReal(mode, built, best_us);

  // A clear loser is verified in full if it ever reaches a race.
  if (reply.has_failure() || reply.timing().rejected_early() || !CanGenerateInputs()) return reply;
  internal::Reply check = GeneratedFor(built.plan).Run(internal::Run::VERIFY, built);
  if (check.has_failure()) return check;
  inputs_.passed_generated = true;
  return reply;
}

internal::Reply RealRunner::RunOnReal(WorkerRunner::Mode mode, const BuiltPoint& built,
                                      double best_us) {
  internal::Reply reply = real_->RunOpenly(mode, built, best_us);
  if (reply.has_failure()) Conceal(*reply.mutable_failure(), &inputs_.capture);
  return reply;
}

std::optional<v1::Failure> RealRunner::Judge(const Point& point) const {
  v1::Ask ask;
  ask.set_kind(v1::Ask::JUDGE);
  *ask.mutable_config() = ConfigOf(space_, point);
  const v1::TellRequest told = inputs_.ask(std::move(ask), kJudgeTimeoutS);
  if (!told.has_failure()) return std::nullopt;
  return MakeFailure(told.failure().kind(), told.failure().message());
}

}  // namespace warptune
