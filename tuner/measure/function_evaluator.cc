#include "tuner/measure/function_evaluator.h"

#include <algorithm>

#include "tuner/build/failure.h"

namespace warptune {

FunctionEvaluator::FunctionEvaluator(const Space& space, FunctionRunner& runner,
                                     const AskCaller& ask, const v1::TuneRequest& request,
                                     Majority::Voters voters, Casualties casualties)
    : space_(space),
      runner_(runner),
      request_(request),
      casualties_(std::move(casualties)),
      builds_(space, ask, request) {
  const v1::Function::Standard standard = space.problem().source().function.value().standard;
  compares_ = verifies_ = standard == v1::Function::REFERENCE;
  if (standard == v1::Function::REFERENCE || standard == v1::Function::NOTHING) return;
  const auto learn = [this](const Point& point) {
    const auto run = [&] { return Evaluation{runner_.Learn(point, builds_.Of(point).program())}; };
    return Guarded(point, run).failure;
  };
  majority_.emplace(
      std::move(voters), standard == v1::Function::MAJORITY_OR_DEFAULT,
      Majority::Runs{[this](const std::vector<Point>& points) { builds_.Await(points); }, learn,
                     [this](const Point& point) {
                       return Run(internal::Run::VERIFY, point, 0, true).failure;
                     }});
}

bool FunctionEvaluator::HasRoom(Lookahead lookahead) const {
  const size_t threads = request_.build_threads();
  return queue_.size() <= (lookahead == Lookahead::kLong ? 2 * threads : threads);
}

void FunctionEvaluator::Enqueue(const Point& point) {
  builds_.Start(point);
  queue_.push_back(point);
}

std::optional<Point> FunctionEvaluator::NextBuilt(bool in_order) {
  const auto first_built = [&] {
    const auto found =
        std::ranges::find_if(queue_, [&](const Point& each) { return IsCached(each); });
    return in_order && found != queue_.begin() ? queue_.end() : found;
  };
  if (builds_.has_unsent() || first_built() == queue_.end()) builds_.Collect();
  const auto found = first_built();
  if (found == queue_.end()) return std::nullopt;
  Point point = std::move(*found);
  queue_.erase(found);
  return point;
}

void FunctionEvaluator::BuildAll(const std::vector<Point>& points) {
  queue_.clear();
  builds_.Await(points);
}

Evaluation FunctionEvaluator::Trial(const Point& point, double best_us) {
  Evaluation result = Judge(internal::Run::TRIAL, point, best_us);
  result.compile_ms = builds_.Of(point).compile_ms();
  return result;
}

// A wider poll may have changed what is right since the point was verified.
Evaluation FunctionEvaluator::Lap(const Point& point) {
  if (Evaluation result = passed_.contains(point) ? Evaluation() : Verify(point); result.failure) {
    return result;
  }
  return Run(internal::Run::LAP, point, 0, compares_);
}

Evaluation FunctionEvaluator::Judge(Mode mode, const Point& point, double best_us) {
  if (majority_) {
    const Majority::Verdict verdict = majority_->Settle();
    compares_ = verdict != Majority::Verdict::kNone;
    verifies_ = verdict == Majority::Verdict::kMajority;
    if (const v1::Failure* failure = majority_->FailureOf(point)) return {*failure};
  }
  Evaluation result = Run(mode, point, best_us, compares_);
  if (!result.failure) passed_.insert(point);
  if (!result.failure || !IsDissent(*result.failure) || !majority_ || !majority_->Doubt()) {
    return result;
  }
  passed_.clear();
  return Judge(mode, point, best_us);
}

Evaluation FunctionEvaluator::Run(Mode mode, const Point& point, double best_us, bool compare) {
  return Guarded(point, [&] {
    return runner_.Run(mode, point, builds_.Of(point).program(), best_us, compare);
  });
}

Evaluation FunctionEvaluator::Guarded(const Point& point, const std::function<Evaluation()>& run) {
  if (const CallerBuilds::Built& built = builds_.Of(point); built.has_failure()) {
    const v1::Failure& failure = built.failure();
    const bool slow = failure.kind() == v1::Failure::COMPILE_TIMEOUT;
    return {
        MakeFailure(failure.kind(), failure.message(), slow ? request_.compile_timeout_s() : 0)};
  }
  if (const std::optional<v1::Failure> failure = casualties_.known(point)) return {failure};
  try {
    Evaluation result = run();
    if (result.failure && result.failure->kind() == v1::Failure::TIMEOUT) {
      result.failure->set_limit_s(request_.timeout_s());
    }
    return result;
  } catch (const CallerLost& lost) {
    casualties_.note(point, lost.failure);
    throw;
  }
}

}  // namespace warptune
