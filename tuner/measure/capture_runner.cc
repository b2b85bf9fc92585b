#include "runtime/layout.h"
#include "tuner/measure/capture.h"
#include "tuner/measure/function_runner.h"
#include "tuner/measure/worker_runner.h"

namespace warptune {
namespace {

class CaptureRunner final : public FunctionRunner {
 public:
  CaptureRunner(const Space& space, CompilePool& pool, const v1::TuneRequest& request,
                const std::stop_token& stop)
      : problem_(space.problem()),
        capture_(request.capture()),
        // The one whose outputs are learnt is a candidate like any other.
        worker_(
            problem_, pool, Timeouts(problem_.device(), request.timeout_s(), request.timeout_s()),
            // The caller holds that memory, and is waiting.
            [] { throw Unavailable("the device has too little memory for a copy of the call"); },
            stop) {}

  std::optional<v1::Failure> Learn(const Point& /*point*/, const v1::Program& program) override {
    internal::Setup setup = SetupFor(program.plan(), true);
    setup.mutable_reference()->set_code(program.code());
    return Use(std::move(setup), true);
  }

  Evaluation Run(Mode mode, const Point& point, const v1::Program& program, double best_us,
                 bool compare) override {
    if (compares_ != compare) {
      if (const auto failure = Use(SetupFor(program.plan(), compare), compare)) {
        throw Unavailable("the call cannot be set up in a worker: {}", failure->message());
      }
    }
    BuiltPoint built{point, program.plan()};
    built.build.binary.set_code(program.code());
    const internal::Reply reply = worker_.Run(mode, built, best_us);
    return reply.has_failure() ? Evaluation{.failure = reply.failure()}
                               : Evaluation{.timing = reply.timing()};
  }

 private:
  // With no reference to run.
  internal::Setup SetupFor(const v1::LaunchPlan& plan, bool compare) const {
    internal::Setup setup;
    setup.set_cache(problem_.spec().cache());
    *setup.mutable_reference()->mutable_plan() = plan;
    for (int i = 0; const v1::Capture::Buffer& buffer : capture_.buffers()) {
      if (i == plan.arguments_size() || plan.arguments(i).name() != buffer.name()) {
        throw InvalidInput("a program's arguments must start with the capture's buffers");
      }
      internal::BufferRule& rule = (*setup.mutable_rules())[buffer.name()];
      rule.set_relative_tolerance(GetDType(plan.arguments(i++).dtype()).relative_tolerance);
      ApplyCapture(capture_, buffer, rule);
      rule.set_may_be_constant(true);
      if (!compare) rule.set_unchecked(true);
    }
    return setup;
  }

  std::optional<v1::Failure> Use(internal::Setup setup, bool compare) {
    std::optional<v1::Failure> failure = worker_.Use(std::move(setup));
    if (failure) Conceal(*failure);
    compares_ = failure ? std::nullopt : std::optional(compare);
    return failure;
  }

  const Problem& problem_;
  const v1::Capture& capture_;
  WorkerRunner worker_;
  std::optional<bool> compares_;  // of the worker's setup, if it has one
};

}  // namespace

std::unique_ptr<FunctionRunner> RunOnCapture(const Space& space, CompilePool& pool,
                                             const v1::TuneRequest& request,
                                             const std::stop_token& stop) {
  return std::make_unique<CaptureRunner>(space, pool, request, stop);
}

}  // namespace warptune
