#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "tuner/measure/evaluator.h"
#include "tuner/search/config_space.h"

namespace warptune {

// One parameter, V, that runs from 0 to `size` - 1. It has no manifest, and its default is 0.
struct Line {
  explicit Line(int size)
      : spec{.name = "line",
             .key = "key",
             .parameters = {{"V", Vocabulary().Parse(fmt::format("range({})", size), {})}}} {}

  SpaceSpec spec;
  Scope scope;
  ConfigSpace space{{KernelSpace(spec, scope)}};
};

inline Point At(uint32_t v) { return {0, {v}}; }
inline int ValueOf(const v1::Candidate& candidate) {
  return candidate.config().at("V").int_value();
}

inline Evaluation Timed(double time_us, bool contended = false) {
  Evaluation result;
  result.timing.set_median_us(time_us);
  result.timing.set_min_us(time_us);
  result.timing.set_samples(3);
  result.timing.set_contended_samples(contended ? 3 : 0);
  return result;
}

inline Evaluation Failing(v1::Failure::Kind kind) {
  Evaluation result;
  result.failure.emplace().set_kind(kind);
  return result;
}

// Evaluates a Line as its script says, on a clock that only its runs move. It fails the test if it
// is asked to run what it has not built.
class ScriptedEvaluator final : public Evaluator {
 public:
  struct Call {
    enum Kind { kTrial, kVerify, kLap } kind;
    int v;
    int earlier;  // calls of this kind for this value
  };

  bool HasRoom(Lookahead lookahead) const override {
    return queue_.size() < (lookahead == Lookahead::kShort ? 1 : 4);
  }
  void Enqueue(const Point& point) override {
    queue_.push_back(point);
    longest_queue = std::max(longest_queue, queue_.size());
  }
  std::optional<Point> NextBuilt(bool in_order) override {
    const auto next = in_order || !newest_first ? queue_.begin() : queue_.end() - 1;
    built_ = {*next};
    queue_.erase(next);
    return *built_.begin();
  }
  void BuildAll(const std::vector<Point>& points) override {
    queue_.clear();
    built_.insert(points.begin(), points.end());
  }
  bool IsCached(const Point& point) const override { return !uncached.contains(point); }

  Evaluation Trial(const Point& point, double /*best_us*/) override {
    return Run(Call::kTrial, point);
  }
  Evaluation Verify(const Point& point) override { return Run(Call::kVerify, point); }
  Evaluation Lap(const Point& point) override { return Run(Call::kLap, point); }

  bool emulated() const override { return is_emulated; }
  double now_s() const override { return clock_s; }

  std::function<Evaluation(const Call&)> script;
  double trial_s = 1, lap_s = 0.001, clock_s = 1000;
  bool is_emulated = false;
  bool newest_first = false;  // the order in which builds end
  std::set<Point> uncached;

  std::map<Call::Kind, std::vector<int>> calls;  // the values that were run, in order
  size_t longest_queue = 0;

 private:
  Evaluation Run(Call::Kind kind, const Point& point) {
    EXPECT_TRUE(built_.contains(point));
    const int v = point.digits[0], earlier = std::ranges::count(calls[kind], v);
    calls[kind].push_back(v);
    clock_s += kind == Call::kTrial ? trial_s : lap_s;
    return script({kind, v, earlier});
  }

  std::deque<Point> queue_;
  std::set<Point> built_;
};

}  // namespace warptune
