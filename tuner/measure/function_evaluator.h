#pragma once

#include <list>
#include <set>

#include "tuner/measure/caller_builds.h"
#include "tuner/measure/function_runner.h"
#include "tuner/measure/majority.h"

namespace warptune {

// Has a function's caller build its candidates, and runs them with a FunctionRunner. All that it is
// given must outlive it.
class FunctionEvaluator final : public Evaluator {
 public:
  struct Casualties {
    // Why a point is not to be run at all; nothing if it may be.
    std::function<std::optional<v1::Failure>(const Point&)> known;
    // This point has ended the caller, and so the tuning.
    std::function<void(const Point&, const v1::Failure&)> note;
  };

  // `voters` are for a Majority, if the function's standard is that.
  FunctionEvaluator(const Space& space, FunctionRunner& runner, const AskCaller& ask,
                    const v1::TuneRequest& request, Majority::Voters voters, Casualties casualties);

  bool HasRoom(Lookahead lookahead) const override;
  void Enqueue(const Point& point) override;
  std::optional<Point> NextBuilt(bool in_order) override;
  void BuildAll(const std::vector<Point>& points) override;
  bool IsCached(const Point& point) const override { return builds_.IsBuilt(point); }

  Evaluation Trial(const Point& point, double best_us) override;
  Evaluation Verify(const Point& point) override { return Judge(internal::Run::VERIFY, point); }
  Evaluation Lap(const Point& point) override;

  bool emulated() const override { return space_.problem().device().emulated(); }

  // Whether outputs are being compared with ones that are known to be right.
  bool verifies() const { return verifies_; }

 private:
  using Mode = FunctionRunner::Mode;

  Evaluation Judge(Mode mode, const Point& point, double best_us = 0);
  Evaluation Run(Mode mode, const Point& point, double best_us, bool compare);
  Evaluation Guarded(const Point& point, const std::function<Evaluation()>& run);

  const Space& space_;
  FunctionRunner& runner_;
  const v1::TuneRequest& request_;
  Casualties casualties_;
  CallerBuilds builds_;
  std::optional<Majority> majority_;
  std::list<Point> queue_;
  bool compares_, verifies_;
  std::set<Point> passed_;  // against the outputs that are now held to be right
};

}  // namespace warptune
