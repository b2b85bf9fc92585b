#pragma once

#include <functional>
#include <stop_token>

#include "sweep/schedule.h"

namespace warptune {

// Called from the devices' threads, but never two at once.
struct SweepListener {
  std::function<void(const SweepTask&)> ended;
  std::function<void(const std::string&)> note;
};

// Tunes the pending tasks, on all devices at once. A task's failure is recorded in it, and stops no
// other. After a stop, those that had not ended are still pending, as are those to which the totals
// gave no turn.
void RunSweep(SweepPlan& plan, Api& api, const SweepListener& listener,
              const std::stop_token& stop);

}  // namespace warptune
