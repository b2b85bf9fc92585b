#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <vector>

namespace warptune {

// Shares a total of trials among problems, by what each is expected to gain. It sees only numbers.
class SweepBudget {
 public:
  struct Turn {
    size_t problem;
    size_t trials;
  };

  // The share of its time that tuning is expected to save a problem that has had no turn.
  using UntunedGain = std::function<double(size_t problem)>;

  SweepBudget(size_t problems, UntunedGain untuned_gain);

  // Nothing if no problem that is free has anything to gain. The problem is busy until End().
  std::optional<Turn> Next(size_t trials_left);

  // `expected_gain` is that of one more trial, as a Strategy gives it. 0 ends the problem's turns.
  void End(size_t problem, double expected_gain);

 private:
  struct Problem {
    // Before its first turn, that of tuning it, as of when it was last asked for. After that, of
    // one more trial.
    double gain = INFINITY;
    std::optional<size_t> last_turn;
    bool busy = false;
  };

  double WorthOfTrial(const Problem& problem, size_t trials_left) const;

  std::vector<Problem> problems_;
  UntunedGain untuned_gain_;
  size_t turns_ = 0, granted_ = 0;
};

}  // namespace warptune
