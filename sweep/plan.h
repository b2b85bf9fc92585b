#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "sweep/item.h"

namespace warptune {

// One problem on one kind of device.
struct SweepTask {
  enum class State { kPending, kKnown, kTuned, kFailed };

  SweepItem item;
  State state = State::kPending;
  std::string device;  // the one that took it, or until then the first of its kind
  v1::Result result;   // only its context until there is a winner, and nothing if it is invalid
  v1::Progress progress;
  std::string error;
  size_t tried = 0;          // configurations, in all its searches
  double expected_gain = 0;  // of tuning it, as of its last lookup
};

// What one kind of device may spend on all its problems together. 0 is no limit.
struct SweepTotals {
  size_t trials = 0;
  double time_s = 0;

  bool any() const { return trials > 0 || time_s > 0; }
};

// Devices that are alike share one list, as what one of them finds holds for all.
struct SweepQueue {
  std::vector<std::string> devices;
  std::vector<SweepTask> tasks;  // the pending ones in the order in which to take them
  SweepTotals totals;
};

using SweepPlan = std::vector<SweepQueue>;

// By id, UUID or backend, or "all". No names mean every GPU, or the CPU if there is none. Throws
// InvalidInput.
std::vector<v1::Device> ChooseDevices(const std::vector<std::string>& names, Api& api);

// Finds out what is known, and what is invalid, and tunes nothing. Equal problems become one task.
// After a stop, the remaining items are simply pending.
SweepPlan PlanSweep(const std::vector<SweepItem>& items, const std::vector<v1::Device>& devices,
                    Api& api, const std::stop_token& stop);

// Brings a pending task up to date: it may have become known, or prove to be invalid.
void LookUpTask(SweepTask& task, Api& api, const std::stop_token& stop);

// Reorders the pending tasks, so that each is as close as can be to one that has been tuned by
// then.
void OrderForWarmth(std::vector<SweepTask>& tasks);

// The wall time of the pending tasks, if each uses all that its limits allow.
double EstimateSeconds(const SweepPlan& plan);

size_t CountTasks(const SweepPlan& plan, SweepTask::State state);

}  // namespace warptune
