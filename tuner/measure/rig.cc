#include "tuner/measure/rig.h"

#include "base/text.h"
#include "tuner/build/blame.h"
#include "tuner/measure/setup.h"

namespace warptune {
namespace {

constexpr double kSetupDeadlineS = 1800;
constexpr double kMemoryPatienceS = 600;
constexpr size_t kValidatedPoints = 256;
constexpr double kBytesWorthComparingOnGpu = 4 << 20;

// The worker's own alarm enforces the timeout of each run. This is for one that defeats it.
double BackstopS(double timeout_s) { return 120 + 20 * timeout_s; }

// After these the worker's memory or its GPU context cannot be trusted.
bool DamagesWorker(const internal::Reply& reply) {
  const v1::Failure::Kind kind = reply.failure().kind();
  return kind == v1::Failure::CRASH || kind == v1::Failure::TIMEOUT ||
         kind == v1::Failure::OUT_OF_BOUNDS;
}

}  // namespace

void Validate(const Space& space) {
  const Problem& problem = space.problem();
  space.RequirePoints();
  RequireRoomToTune(problem);
  problem.Flops();
  problem.Bytes();
  Random random(0);
  for (const Point& point : space.KernelDefaults()) PlanPoint(space, point);
  for (const Point& point : space.Sample(kValidatedPoints, random)) PlanPoint(space, point);
}

Rig::Rig(const Problem& problem, CompilePool& pool, double timeout_s,
         std::function<void()> waiting_for_memory, std::stop_token stop)
    : problem_(problem),
      pool_(pool),
      timeout_s_(timeout_s),
      waiting_for_memory_(std::move(waiting_for_memory)),
      stop_(std::move(stop)) {}

void Rig::Prepare() {
  try {
    if (!worker_ && !unprepared_) StartWorker();
  } catch (const Error&) {
    ThrowIfStopped(stop_);
    unprepared_ = std::current_exception();
  }
}

internal::Reply Rig::Run(Mode mode, const BuiltPoint& built, double best_us) {
  internal::Reply reply;
  if (built.build.failure) {
    *reply.mutable_failure() = *built.build.failure;
    return reply;
  }
  internal::Request request;
  internal::Run& run = *request.mutable_run();
  run.set_mode(mode);
  *run.mutable_program() = built.program();
  run.set_timeout_s(timeout_s_);
  run.set_best_us(best_us);

  // A CPU kernel shares its worker's memory, so a crash may be an earlier candidate's doing.
  const bool inherited = worker_ != nullptr && used_ && problem_.device().backend() == "cpu";
  const auto call = [&] { return Call(request); };
  reply = CallDespiteKills(call);
  if (inherited && reply.failure().kind() == v1::Failure::CRASH) reply = CallDespiteKills(call);
  if (reply.failure().kind() == v1::Failure::TIMEOUT)
    reply.mutable_failure()->set_limit_s(timeout_s_);
  return reply;
}

internal::Reply Rig::Call(const internal::Request& request) {
  if (unprepared_) std::rethrow_exception(unprepared_);
  if (!worker_) StartWorker();
  std::optional<CompilePool::Pause> pause;
  if (problem_.device().backend() == "cpu") pause.emplace(pool_, stop_);
  internal::Reply reply = worker_->Call(request, BackstopS(timeout_s_), stop_);
  used_ = true;
  if (DamagesWorker(reply) || !worker_->alive()) worker_.reset();
  return reply;
}

void Rig::StartWorker() {
  // The first one loads while the reference compiles.
  worker_ = std::make_unique<Worker>(pool_.host().program());
  used_ = false;
  if (!setup_) setup_ = BuildSetup();
  internal::Request request;
  *request.mutable_setup() = *setup_;
  const internal::Reply reply = CallDespiteKills([&] {
    if (!worker_->alive()) worker_ = std::make_unique<Worker>(pool_.host().program());
    const internal::Reply opened = AwaitMemory();
    return opened.has_failure() ? opened : worker_->Call(request, kSetupDeadlineS, stop_);
  });
  if (reply.has_failure()) {
    const Location& where = problem_.source().reference.where;
    throw Failed("{}", where.Complain("failed: " + reply.failure().message()).what());
  }
}

internal::Setup Rig::BuildSetup() {
  const Planned reference = PlanReference(problem_);
  const Build build = pool_.Get(reference.recipe, stop_);
  if (build.failure) {
    const Location& where = problem_.source().reference.where;
    throw where.Complain("does not compile:\n" + build.failure->message());
  }
  internal::Setup setup = DescribeSetup(problem_, reference.plan);
  setup.mutable_reference()->set_code(build.binary.code());
  if (problem_.device().backend() != "cpu") {
    const auto code_of = [&](const Recipe& recipe, std::string_view what) {
      const Build own = pool_.Get(recipe, stop_);
      if (own.failure) throw Failed("the {} does not compile: {}", what, own.failure->message());
      return own.binary.code();
    };
    setup.set_hold_code(code_of(HoldRecipe(problem_.device()), "timer"));
    if (BytesToTune(problem_, setup) >= kBytesWorthComparingOnGpu) {
      setup.set_compare_code(code_of(CompareRecipe(problem_.device()), "comparer"));
    }
  }
  return setup;
}

internal::Reply Rig::AwaitMemory() {
  const std::string& device = problem_.device().id();
  const double needed = BytesToTune(problem_, *setup_);
  internal::Request request;
  request.mutable_open()->set_device(device);
  for (const Stopwatch waited;; SleepFor(std::chrono::milliseconds(500), stop_)) {
    internal::Reply reply = worker_->Call(request, kSetupDeadlineS, stop_);
    if (reply.failure().kind() == v1::Failure::OUT_OF_MEMORY && !worker_->alive()) return reply;
    if (reply.has_failure()) throw Unavailable("{}: {}", device, reply.failure().message());
    if (static_cast<double>(reply.free_bytes()) >= needed) return reply;
    if (waited.elapsed_s() > kMemoryPatienceS) {
      throw Unavailable("{} has only {} free, and tuning needs {}", device,
                        FormatBytes(reply.free_bytes()), FormatBytes(needed));
    }
    waiting_for_memory_();
  }
}

}  // namespace warptune
