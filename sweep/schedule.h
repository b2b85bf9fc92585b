#pragma once

#include <memory>
#include <optional>
#include <stop_token>

#include "sweep/plan.h"

namespace warptune {

// Decides which of a queue's tasks is tuned next, and how far. It is not thread-safe.
class Schedule {
 public:
  struct Turn {
    SweepTask* task;
    v1::TuneRequest request;
  };

  virtual ~Schedule() = default;

  // Nothing if no more is to be begun.
  virtual std::optional<Turn> Next() = 0;

  // Each turn comes back in one of these ways. The first is after its task has been updated.
  virtual void End(const Turn& turn) = 0;
  virtual void PutBack(const Turn& turn) = 0;
};

// Without totals, each pending task gets one turn, in order. With them, turns are short, and go
// where the most is expected to be gained. All that it is given must outlive it.
std::unique_ptr<Schedule> MakeSchedule(SweepQueue& queue, Api& api, const std::stop_token& stop);

}  // namespace warptune
