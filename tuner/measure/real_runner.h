#pragma once

#include <optional>

#include "tuner/measure/real_inputs.h"
#include "tuner/measure/worker_runner.h"

namespace warptune {

// Times and verifies a template's candidates on a caller's inputs. Those may be easy ones, such as
// zeros, so another worker also verifies each on all that it would have met without them. All that
// it is given must outlive it. For one thread.
class RealRunner {
 public:
  RealRunner(const Space& space, RealInputs& inputs, CompilePool& pool, Timeouts timeouts,
             std::function<void()> waiting_for_memory, const std::stop_token& stop);

  // Starts the workers, if that is still to do. Throws NotFound for an offer that is of no use.
  void Prepare();

  // As for a WorkerRunner. No failure shows any of the inputs.
  internal::Reply Run(WorkerRunner::Mode mode, const BuiltPoint& built, double best_us);

 private:
  bool CanGenerateInputs();
  WorkerRunner& GeneratedFor(const v1::LaunchPlan& plan);
  WorkerRunner& Start(std::optional<WorkerRunner>& runner, const Problem& problem);
  internal::Reply RunOnReal(WorkerRunner::Mode mode, const BuiltPoint& built, double best_us);
  std::optional<v1::Failure> Judge(const Point& point) const;

  const Space& space_;
  const Problem& problem_ = space_.problem();
  RealInputs& inputs_;
  CompilePool& pool_;
  Timeouts timeouts_;
  std::function<void()> waiting_for_memory_;
  std::stop_token stop_;
  const bool judged_;  // whether the caller judges any output
  std::optional<bool> can_generate_;
  std::optional<Problem> with_examples_;  // for the scalars
  // The last is for candidates whose guards refuse the examples.
  std::optional<WorkerRunner> real_, generated_, generated_with_real_scalars_;
};

}  // namespace warptune
