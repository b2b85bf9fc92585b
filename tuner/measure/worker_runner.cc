#include "tuner/measure/worker_runner.h"

#include <algorithm>

#include "base/text.h"
#include "runtime/backend.h"
#include "runtime/dtype.h"
#include "tuner/build/blame.h"
#include "tuner/measure/capture.h"
#include "tuner/measure/emulation.h"
#include "tuner/measure/integer_inputs.h"
#include "tuner/measure/setup.h"
#include "tuner/measure/sharing.h"

namespace warptune {
namespace {

constexpr double kSetupDeadlineS = 1800;
constexpr double kMemoryPatienceS = 600;
constexpr size_t kValidatedPoints = 256;

// The worker's own alarm enforces the timeout of each run. This is for one that defeats it.
double BackstopS(double timeout_s) { return 120 + 20 * timeout_s; }

// After these the worker's memory or its GPU context cannot be trusted.
bool DamagesWorker(const internal::Reply& reply) {
  const v1::Failure::Kind kind = reply.failure().kind();
  return kind == v1::Failure::CRASH || kind == v1::Failure::TIMEOUT ||
         kind == v1::Failure::OUT_OF_BOUNDS;
}

bool EndedByKill(const Worker& worker, const internal::Reply& reply) {
  return reply.failure().kind() == v1::Failure::OUT_OF_MEMORY && !worker.alive();
}

Error ReferenceError(const Problem& problem, std::string why) {
  NameRealFiles(problem, why);
  return Failed("{}", problem.source().reference.where.Complain("failed: " + why).what());
}

// For a reference that has failed.
std::string AdviceOn(const v1::Failure& failure, const internal::Setup& setup) {
  if (failure.kind() == v1::Failure::TIMEOUT) {
    return "; if it is only slow, give a longer --reference-timeout or --timeout";
  }
  const auto may_be_indices = [](const v1::Argument& argument) {
    return argument.kind() == v1::Argument::IN && !GetDType(argument.dtype()).is_float();
  };
  if (std::ranges::none_of(setup.reference().plan().arguments(), may_be_indices)) return "";
  return "; if its inputs need a certain form, name them with `input`, or tune it on real tensors "
         "with kernel.tune(inputs)";
}

}  // namespace

Timeouts::Timeouts(const v1::Device& device, double candidate, double reference)
    : candidate_s(candidate), reference_s(reference) {
  // A reference is written to be plainly right, and without a GPU that can take many minutes.
  const bool on_gpu = !BackendOf(device).is_host && !device.emulated();
  if (candidate_s == 0) candidate_s = device.emulated() ? 600 : 5;
  if (reference_s == 0) reference_s = std::max(on_gpu ? 120.0 : 1800.0, candidate_s);
}

void Validate(const Space& space, bool has_real_inputs) {
  const Problem& problem = space.problem();
  space.RequirePoints();
  RequireRoomToTune(problem);
  if (!has_real_inputs) RequireInputs(problem, PlanReference(problem).plan);
  problem.Flops();
  problem.Bytes();
  Random random(0);
  for (const Point& point : space.KernelDefaults()) PlanPoint(space, point);
  for (const Point& point : space.Sample(kValidatedPoints, random)) PlanPoint(space, point);
}

std::string BuildReference(const Template& source, const Recipe& recipe, CompilePool& pool,
                           const std::stop_token& stop) {
  const Build build = pool.Get(recipe, stop);
  if (!build.failure) return build.binary.code();
  throw source.reference.where.Complain("does not compile:\n" + build.failure->message());
}

WorkerRunner::WorkerRunner(const Problem& problem, CompilePool& pool, Timeouts timeouts,
                           std::function<void()> waiting_for_memory, std::stop_token stop)
    : problem_(problem),
      pool_(pool),
      timeouts_(timeouts),
      waiting_for_memory_(std::move(waiting_for_memory)),
      stop_(std::move(stop)) {}

void WorkerRunner::Prepare() {
  try {
    if (!worker_ && !unprepared_) StartWorker();
  } catch (const Error&) {
    ThrowIfStopped(stop_);
    unprepared_ = std::current_exception();
  }
}

void WorkerRunner::RequirePrepared() {
  Prepare();
  if (unprepared_) std::rethrow_exception(unprepared_);
}

std::optional<v1::Failure> WorkerRunner::Use(internal::Setup setup) {
  AddOwnKernels(setup);
  setup_ = std::move(setup);
  const internal::Reply reply = CallDespiteKills([&] {
    if (worker_ && worker_->alive()) return SendSetup();
    worker_ = std::make_unique<Worker>(pool_.host().program());
    const internal::Reply step = Start();
    return step.has_failure() ? step : SendSetup();
  });
  if (!reply.has_failure()) return std::nullopt;
  worker_.reset();
  return reply.failure();
}

internal::Reply WorkerRunner::Run(Mode mode, const BuiltPoint& built, double best_us) {
  internal::Reply reply = RunOpenly(mode, built, best_us);
  if (reply.has_failure() && problem_.source().confidential) Conceal(*reply.mutable_failure());
  return reply;
}

internal::Reply WorkerRunner::RunOpenly(Mode mode, const BuiltPoint& built, double best_us) {
  internal::Reply reply;
  if (built.build.failure) {
    *reply.mutable_failure() = *built.build.failure;
    return reply;
  }
  internal::Request request;
  internal::Run& run = *request.mutable_run();
  run.set_mode(mode);
  *run.mutable_program() = built.program();
  run.set_best_us(best_us);
  request.set_timeout_s(timeouts_.candidate_s);

  // A CPU kernel shares its worker's memory, so a crash may be an earlier candidate's doing.
  const bool inherited = worker_ != nullptr && used_ && BackendOf(problem_.device()).is_host;
  const auto call = [&] { return Call(request); };
  reply = CallDespiteKills(call);
  if (inherited && reply.failure().kind() == v1::Failure::CRASH) reply = CallDespiteKills(call);
  if (reply.failure().kind() == v1::Failure::TIMEOUT)
    reply.mutable_failure()->set_limit_s(timeouts_.candidate_s);
  if (reply.has_failure()) NameRealFiles(problem_, *reply.mutable_failure()->mutable_message());
  return reply;
}

internal::Reply WorkerRunner::Call(const internal::Request& request) {
  if (unprepared_) std::rethrow_exception(unprepared_);
  if (!worker_) StartWorker();
  std::optional<CompilePool::Pause> pause;
  if (BackendOf(problem_.device()).is_host) pause.emplace(pool_, stop_);
  internal::Reply reply = worker_->Call(request, BackstopS(timeouts_.candidate_s), stop_);
  used_ = true;
  if (DamagesWorker(reply) || !worker_->alive()) worker_.reset();
  return reply;
}

void WorkerRunner::StartWorker() {
  const bool first = !setup_;
  try {
    SetUpWorker();
  } catch (const Error& error) {
    if (!first || !setup_ || !HasWideSet(*setup_) || error.code() != Error::Code::kFailed) throw;
    NarrowIntegerInputs(problem_, *setup_, [&] { SetUpWorker(); });
  }
}

void WorkerRunner::SetUpWorker() try {
  // The first one loads while the reference compiles.
  worker_ = std::make_unique<Worker>(pool_.host().program());
  if (!setup_) BuildSetup();
  const internal::Reply reply = CallDespiteKills([&] {
    if (!worker_->alive()) worker_ = std::make_unique<Worker>(pool_.host().program());
    const internal::Reply step = Start();
    return step.has_failure() ? step : RunReference();
  });
  if (reply.has_failure()) throw ReferenceError(problem_, reply.failure().message());
} catch (const Error&) {
  worker_.reset();
  throw;
}

void WorkerRunner::BuildSetup() {
  const Planned reference = PlanReference(problem_);
  RequireInputs(problem_, reference.plan);
  internal::Setup setup = DescribeSetup(problem_, reference.plan);
  if (const Template& source = problem_.source(); source.runs_reference()) {
    setup.mutable_reference()->set_code(BuildReference(source, reference.recipe, pool_, stop_));
  }
  AddOwnKernels(setup);
  setup_ = std::move(setup);
}

void WorkerRunner::AddOwnKernels(internal::Setup& setup) {
  const auto code_of = [&](const Recipe& recipe, std::string_view what) {
    const Build own = pool_.Get(recipe, stop_);
    if (own.failure) throw Failed("the {} does not compile: {}", what, own.failure->message());
    return own.binary.code();
  };
  const v1::Device& device = problem_.device();
  if (!BackendOf(device).is_host) timer_code_ = code_of(HoldRecipe(device), "timer");
  if (WantsMirrors(problem_, setup)) {
    setup.set_compare_code(code_of(CompareRecipe(device), "comparer"));
  }
}

// Readies a new worker for a setup.
internal::Reply WorkerRunner::Start() {
  used_ = false;
  internal::Reply reply = Open();
  return reply.has_failure() || timer_code_.empty() ? reply : StartTimer();
}

internal::Reply WorkerRunner::Open() {
  const std::string& device = problem_.device().id();
  internal::Reply reply = AskSharing(*worker_, problem_.device(), stop_);
  const v1::Device::Sharing sharing = reply.sharing();
  RequireSafeToKill(problem_.device(), sharing);

  const double needed = BytesToTune(problem_, *setup_);
  internal::Request request;
  request.mutable_open()->set_device(device);
  for (const Stopwatch waited; !reply.has_failure();) {
    reply = worker_->Call(request, kSetupDeadlineS, stop_);
    if (reply.has_failure()) break;
    if (static_cast<double>(reply.free_bytes()) >= needed) return reply;
    if (waited.elapsed_s() > kMemoryPatienceS) {
      throw Unavailable("{} has only {} free, and tuning needs {}", device,
                        FormatBytes(reply.free_bytes()), FormatBytes(needed));
    }
    waiting_for_memory_();
    SleepFor(std::chrono::milliseconds(500), stop_);
  }
  if (EndedByKill(*worker_, reply)) return reply;
  if (sharing == v1::Device::EXCLUSIVE_PROCESS) {
    throw Unavailable(
        "{} is in exclusive-process mode, and another process, perhaps the caller, has it open: "
        "{}. Tuning needs a process of its own. Run `warptune tune` before the application "
        "starts, or have the mode changed with `nvidia-smi -c DEFAULT`",
        device, reply.failure().message());
  }
  throw Unavailable("{}: {}", device, reply.failure().message());
}

internal::Reply WorkerRunner::StartTimer() {
  internal::Request request;
  request.mutable_timer()->set_code(timer_code_);
  request.mutable_timer()->set_cache(setup_->cache());
  request.set_timeout_s(timeouts_.reference_s);
  internal::Reply reply = worker_->Call(request, kSetupDeadlineS + timeouts_.reference_s, stop_);
  if (!reply.has_failure() || EndedByKill(*worker_, reply)) return reply;
  throw Unavailable(
      "{}: warptune's own kernels, which hold the stream and flush the cache, failed: {}",
      problem_.device().id(), reply.failure().message());
}

internal::Reply WorkerRunner::SendSetup() {
  internal::Request request;
  *request.mutable_setup() = *setup_;
  request.set_timeout_s(timeouts_.reference_s);
  const double deadline_s = kSetupDeadlineS + CountInputSets(*setup_) * timeouts_.reference_s;
  return worker_->Call(request, deadline_s, stop_);
}

internal::Reply WorkerRunner::RunReference() {
  internal::Reply reply = SendSetup();
  if (!reply.has_failure() || EndedByKill(*worker_, reply)) return reply;
  if (reply.failure().kind() == v1::Failure::WRONG_RESULT) {
    throw VerifiesNothing(ReferenceError(problem_, reply.failure().message()));
  }
  if (problem_.source().confidential) Conceal(*reply.mutable_failure());
  throw ReferenceError(problem_, reply.failure().message() + AdviceOn(reply.failure(), *setup_));
}

}  // namespace warptune
