#pragma once

#include <map>

#include "tuner/measure/evaluator.h"
#include "tuner/measure/real_runner.h"

namespace warptune {

// Builds a template's kernels in the compile pool, and runs them in a worker process. The caller
// holds the device's lease.
class TemplateEvaluator final : public Evaluator {
 public:
  // Of `request`, which has its defaults, it takes the time-outs. `waiting_for_memory` is as for a
  // WorkerRunner. With `real`, it runs candidates as a RealRunner does.
  TemplateEvaluator(const Space& space, CompilePool& pool, const v1::TuneRequest& request,
                    std::function<void()> waiting_for_memory, const std::stop_token& stop,
                    RealInputs* real = nullptr);

  bool HasRoom(Lookahead lookahead) const override;
  void Enqueue(const Point& point) override { builds_->Add(point); }
  std::optional<Point> NextBuilt(bool in_order) override;
  void BuildAll(const std::vector<Point>& points) override;
  bool IsCached(const Point& point) const override;

  Evaluation Trial(const Point& point, double best_us) override;
  Evaluation Verify(const Point& point) override { return Run(internal::Run::VERIFY, point); }
  Evaluation Lap(const Point& point) override { return Run(internal::Run::LAP, point); }

  bool emulated() const override { return space_.problem().device().emulated(); }

 private:
  void Prepare() { real_ ? real_->Prepare() : runner_.Prepare(); }
  Evaluation Run(WorkerRunner::Mode mode, const Point& point, double best_us = 0);

  const Space& space_;
  CompilePool& pool_;
  double compile_timeout_s_;
  std::stop_token stop_;
  WorkerRunner runner_;
  std::optional<RealRunner> real_;  // in its place
  std::optional<BuildStream> builds_{std::in_place, pool_, space_, compile_timeout_s_};
  std::map<Point, BuiltPoint> built_;  // those that may be run
};

}  // namespace warptune
