#include "tuner/measure/template_evaluator.h"

#include "runtime/backend.h"
#include "tuner/search/resources.h"

namespace warptune {
namespace {

Timeouts TimeoutsOf(const Space& space, const v1::TuneRequest& request) {
  return Timeouts(space.problem().device(), request.timeout_s(), request.reference_timeout_s());
}

}  // namespace

TemplateEvaluator::TemplateEvaluator(const Space& space, CompilePool& pool,
                                     const v1::TuneRequest& request,
                                     std::function<void()> waiting_for_memory,
                                     const std::stop_token& stop, RealInputs* real)
    : space_(space),
      pool_(pool),
      compile_timeout_s_(request.compile_timeout_s()),
      stop_(stop),
      runner_(space.problem(), pool, TimeoutsOf(space, request), waiting_for_memory, stop) {
  if (real == nullptr) return;
  real_.emplace(space, *real, pool, TimeoutsOf(space, request), std::move(waiting_for_memory),
                stop);
}

bool TemplateEvaluator::HasRoom(Lookahead lookahead) const {
  if (lookahead == Lookahead::kLong) return !builds_->full();
  const auto workers = static_cast<size_t>(pool_.workers());
  if (!BackendOf(space_.problem().device()).is_host) return builds_->pending() <= workers * 5 / 4;
  // Compilers stand still while a CPU kernel is timed.
  return builds_->pending() < workers && !builds_->has_done();
}

std::optional<Point> TemplateEvaluator::NextBuilt(bool in_order) {
  Prepare();
  std::optional<BuiltPoint> built = builds_->Next(stop_, in_order);
  if (!built) return std::nullopt;
  Point point = built->point;
  built_.clear();
  built_[point] = *std::move(built);
  return point;
}

void TemplateEvaluator::BuildAll(const std::vector<Point>& points) {
  builds_.emplace(pool_, space_, compile_timeout_s_);
  for (const Point& point : points) {
    if (!built_.contains(point)) builds_->Add(point);
  }
  Prepare();
  for (const BuiltPoint& built : builds_->Finish(stop_)) built_[built.point] = built;
}

bool TemplateEvaluator::IsCached(const Point& point) const {
  return IsCompiled(space_, point, pool_.cache());
}

Evaluation TemplateEvaluator::Trial(const Point& point, double best_us) {
  Evaluation result = Run(internal::Run::TRIAL, point, best_us);
  const Build& build = built_.at(point).build;
  result.compile_ms = build.compile_ms;
  for (PerformanceWarning& warning : PerformanceWarning::Reported(build.binary.log())) {
    result.warnings.push_back(std::move(warning.code));
  }
  return result;
}

Evaluation TemplateEvaluator::Run(WorkerRunner::Mode mode, const Point& point, double best_us) {
  const BuiltPoint& built = built_.at(point);
  const internal::Reply reply =
      real_ ? real_->Run(mode, built, best_us) : runner_.Run(mode, built, best_us);
  return reply.has_failure() ? Evaluation{.failure = reply.failure()}
                             : Evaluation{.timing = reply.timing()};
}

}  // namespace warptune
