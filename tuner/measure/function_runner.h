#pragma once

#include <memory>

#include "tuner/build/compile_pool.h"
#include "tuner/measure/caller.h"
#include "tuner/measure/evaluator.h"

namespace warptune {

// Where a function's candidates run. It holds one set of outputs to be right: the reference's, or
// else those that it has learnt last. All that it is given must outlive it.
class FunctionRunner {
 public:
  using Mode = internal::Run::Mode;

  virtual ~FunctionRunner() = default;

  // Runs it once, and takes its outputs for the right ones.
  virtual std::optional<v1::Failure> Learn(const Point& point, const v1::Program& program) = 0;

  // As an Evaluator does. Outputs are compared only on request.
  virtual Evaluation Run(Mode mode, const Point& point, const v1::Program& program, double best_us,
                         bool compare) = 0;
};

// In the caller's own process. Its methods throw CallerLost.
std::unique_ptr<FunctionRunner> RunInCaller(const Space& space, const AskCaller& ask,
                                            const v1::TuneRequest& request);

// In a worker, on the request's capture. Its methods throw Unavailable if the device has no room
// for a worker.
std::unique_ptr<FunctionRunner> RunOnCapture(const Space& space, CompilePool& pool,
                                             const v1::TuneRequest& request,
                                             const std::stop_token& stop);

}  // namespace warptune
