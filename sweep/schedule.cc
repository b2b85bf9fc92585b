#include "sweep/schedule.h"

#include <algorithm>
#include <deque>

#include "base/clock.h"
#include "tuner/predict/model.h"
#include "tuner/predict/sweep_budget.h"

namespace warptune {
namespace {

constexpr double kFirstGuessOfTrialS = 1;

std::vector<SweepTask*> PendingTasks(SweepQueue& queue) {
  std::vector<SweepTask*> tasks;
  for (SweepTask& task : queue.tasks) {
    if (task.state == SweepTask::State::kPending) tasks.push_back(&task);
  }
  return tasks;
}

class InOrder final : public Schedule {
 public:
  explicit InOrder(const std::vector<SweepTask*>& tasks) : waiting_(tasks.begin(), tasks.end()) {}

  std::optional<Turn> Next() override {
    if (waiting_.empty()) return std::nullopt;
    SweepTask* task = waiting_.front();
    waiting_.pop_front();
    return Turn{task, task->item.request};
  }

  void End(const Turn& /*turn*/) override {}
  void PutBack(const Turn& turn) override { waiting_.push_front(turn.task); }

 private:
  std::deque<SweepTask*> waiting_;
};

class ByExpectedGain final : public Schedule {
 public:
  ByExpectedGain(std::vector<SweepTask*> tasks, SweepTotals totals, size_t devices, Api& api,
                 const std::stop_token& stop)
      : tasks_(std::move(tasks)), totals_(totals), devices_(devices), api_(api), stop_(stop) {}

  std::optional<Turn> Next() override {
    if (!put_back_.empty()) {
      Turn turn = std::move(put_back_.back());
      put_back_.pop_back();
      return turn;
    }
    const std::optional<SweepBudget::Turn> granted = budget_.Next(TrialsLeft());
    if (!granted) return std::nullopt;
    SweepTask& task = *tasks_[granted->problem];
    under_way_[&task] = *granted;
    spent_ += granted->trials;

    Turn turn{&task, task.item.request};
    const size_t budget = task.tried + granted->trials;
    if (turn.request.budget() == 0 || budget < turn.request.budget())
      turn.request.set_budget(budget);
    const double left_s = std::max(totals_.time_s - watch_.elapsed_s(), 1e-3);
    if (totals_.time_s > 0 && (turn.request.time_s() == 0 || left_s < turn.request.time_s())) {
      turn.request.set_time_s(left_s);
    }
    return turn;
  }

  void End(const Turn& turn) override {
    SweepTask& task = *turn.task;
    const auto [problem, trials] = under_way_.extract(&task).mapped();
    const v1::Progress& progress = task.progress;
    spent_ = spent_ - trials + progress.evaluated();
    evaluated_ += progress.evaluated();
    task.tried = progress.evaluated() + progress.reused();
    // Falling short of its turn, it has met a limit of its own.
    const bool goes_on = task.state == SweepTask::State::kTuned &&
                         task.tried >= turn.request.budget() &&
                         task.tried != task.item.request.budget();
    budget_.End(problem, !goes_on                       ? 0
                         : progress.has_expected_gain() ? progress.expected_gain()
                                                        : INFINITY);
  }

  void PutBack(const Turn& turn) override { put_back_.push_back(turn); }

 private:
  size_t TrialsLeft() const {
    const size_t left =
        totals_.trials == 0 ? SIZE_MAX : totals_.trials - std::min(spent_, totals_.trials);
    if (totals_.time_s == 0) return left;
    const double elapsed_s = watch_.elapsed_s();
    const double trial_s =
        evaluated_ == 0 ? kFirstGuessOfTrialS : elapsed_s * devices_ / evaluated_;
    return std::min<size_t>(left, std::ceil(std::max(totals_.time_s - elapsed_s, 0.0) / trial_s));
  }

  double UntunedGain(size_t problem) {
    SweepTask& task = *tasks_[problem];
    try {
      LookUpTask(task, api_, stop_);
    } catch (const Error&) {
      return kUsualRegret;  // Its turn will report it.
    }
    return task.state == SweepTask::State::kPending ? task.expected_gain : 0;
  }

  const std::vector<SweepTask*> tasks_;
  const SweepTotals totals_;
  const size_t devices_;
  Api& api_;
  const std::stop_token& stop_;
  SweepBudget budget_{tasks_.size(), std::bind_front(&ByExpectedGain::UntunedGain, this)};
  std::map<const SweepTask*, SweepBudget::Turn> under_way_;
  std::vector<Turn> put_back_;
  size_t spent_ = 0;  // with all that the turns under way may take
  size_t evaluated_ = 0;
  Stopwatch watch_;
};

}  // namespace

std::unique_ptr<Schedule> MakeSchedule(SweepQueue& queue, Api& api, const std::stop_token& stop) {
  if (!queue.totals.any()) return std::make_unique<InOrder>(PendingTasks(queue));
  return std::make_unique<ByExpectedGain>(PendingTasks(queue), queue.totals, queue.devices.size(),
                                          api, stop);
}

}  // namespace warptune
