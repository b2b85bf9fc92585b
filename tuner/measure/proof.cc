#include "tuner/measure/proof.h"

#include <algorithm>

#include "runtime/layout.h"
#include "tuner/manifest/source_tiles.h"
#include "tuner/measure/setup.h"
#include "tuner/measure/worker_runner.h"

namespace warptune {
namespace {

bool HasNoAnswer(const ArgumentSpec& argument) { return argument.answers.empty(); }

// One configuration, among the shapes that it might take.
class Reshaper {
 public:
  Reshaper(const Space& space, const Point& point)
      : problem_(space.problem()),
        candidate_(space.ToCandidate(point)),
        plan_(PlanPoint(space, point).plan),
        classes_(candidate_, plan_, shape_, SourceTiles(*space.kernel(point.kernel).sources)) {}

  std::vector<Problem> ToProve() const {
    std::vector<Problem> problems;
    const Shape small = classes_.Smallest(shape_, legal_);
    if (small != shape_) problems.push_back(problem_.WithShape(small));
    if (IsLegal(shape_)) {
      problems.push_back(problem_.WithShape(shape_));
    } else if (std::ranges::all_of(problem_.source().arguments, HasNoAnswer)) {
      // The caller's strides may overlap, which suits no test, so they are the last resort. Answers
      // hold only for the scalars' examples.
      problems.push_back(problem_);
    }
    return problems;
  }

  std::vector<Problem> Ragged(size_t most) const {
    std::vector<Problem> problems;
    for (const Shape& shape : classes_.Ragged(shape_, legal_, most)) {
      problems.push_back(problem_.WithShape(shape));
    }
    return problems;
  }

 private:
  bool IsLegal(const Shape& shape) const try {
    const Problem other = problem_.WithShape(shape);
    const Space space(other);
    const std::optional<Point> point = space.Find(candidate_);
    if (!point) return false;
    const v1::LaunchPlan plan = PlanPoint(space, *point).plan;
    CheckLimits(plan, other.scope(), other.device());
    if (shape != shape_) {
      // A file can have the right size for a shape that it was not made for.
      if (ReadsFiles(DescribeSetup(other, plan))) return false;
      RequireInputs(other, plan);
    }
    return plan.build_key() == plan_.build_key();
  } catch (const Error&) {
    return false;
  }

  const Problem& problem_;
  const Shape shape_ = ShapeOf(problem_.spec());
  const v1::Candidate candidate_;
  const v1::LaunchPlan plan_;
  const ShapeClasses classes_;
  const ShapeClasses::Legal legal_ = [this](const Shape& shape) { return IsLegal(shape); };
};

}  // namespace

std::vector<Problem> ProblemsToProve(const Space& space, const Point& point) {
  return Reshaper(space, point).ToProve();
}

std::vector<Problem> RaggedNeighbours(const Space& space, const Point& point, size_t most) {
  return Reshaper(space, point).Ragged(most);
}

std::optional<v1::Failure> CheckAtOnce(const Problem& problem, const v1::Candidate& candidate,
                                       CompilePool& pool, const std::stop_token& stop) {
  const Space space(problem);
  const Point point = space.Find(candidate).value();
  Planned planned = PlanPoint(space, point);
  const auto give_up = [&] {
    throw Unavailable("{} has too little memory free for a check", problem.device().id());
  };
  WorkerRunner runner(problem, pool, Timeouts(problem.device()), give_up, stop);
  const BuiltPoint built{point, std::move(planned.plan), pool.Get(std::move(planned.recipe), stop)};
  const internal::Reply reply = runner.Run(internal::Run::VERIFY, built);
  return reply.has_failure() ? std::optional(reply.failure()) : std::nullopt;
}

}  // namespace warptune
