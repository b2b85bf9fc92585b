#include "sweep/plan.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "base/clock.h"
#include "base/text.h"
#include "runtime/backend.h"
#include "runtime/search_extent.h"
#include "runtime/shape_distance.h"
#include "server/query.h"
#include "tuner/manifest/problem.h"
#include "tuner/measure/session.h"

namespace warptune {
namespace {

using State = SweepTask::State;

// What the estimate assumes, where a task has a budget, and for its race.
constexpr double kAssumedTrialS = 1;
constexpr double kAssumedRaceS = 3;
constexpr double kAssumedTrialWithRacesS = 1.5;  // in the short turns of a total

// What going on with a search is taken to save, as a share of the winner's time.
constexpr double kGainOfUnfinished = 0.02;

// Ordering takes quadratic time, so a large family, which comes sorted by size, is cut into parts.
constexpr size_t kMostOrderedTogether = 1000;

// A daemon limits the rate of calls, and a plan makes many.
v1::LookupResponse LookUpPatiently(const v1::LookupRequest& request, Api& api,
                                   const std::stop_token& stop) {
  for (const Stopwatch waited;; SleepFor(std::chrono::milliseconds(100), stop)) {
    try {
      return api.Lookup(request);
    } catch (const Error& error) {
      if (error.code() != Error::Code::kExhausted || waited.elapsed_s() > 60) throw;
    }
  }
}

// Prim's order: next is the shape that is the closest to any before it. With none before it, the
// first goes first, and that is the smallest, which is the quickest to search from nothing.
void OrderFamily(std::span<SweepTask> family, std::vector<SweepTask>& ordered) {
  struct Waiting {
    SweepTask* task;
    LogShape shape;
    double distance = INFINITY;
  };
  std::vector<Waiting> waiting;
  std::ranges::stable_partition(family,
                                [](const auto& task) { return task.state == State::kKnown; });
  waiting.reserve(family.size());
  for (SweepTask& task : family) {
    const bool known = task.state == State::kKnown;
    waiting.push_back(
        {&task, LogShape(task.result.context().problem().shape()), known ? -1 : HUGE_VAL});
  }
  while (!waiting.empty()) {
    const auto next = std::ranges::min_element(waiting, {}, &Waiting::distance);
    const Waiting taken = std::move(*next);
    waiting.erase(next);
    ordered.push_back(std::move(*taken.task));
    for (Waiting& each : waiting) {
      each.distance = std::min(each.distance, taken.shape.DistanceTo(each.shape));
    }
  }
}

double EstimateTaskS(const v1::TuneRequest& request) {
  double search_s = request.budget() > 0 ? request.budget() * kAssumedTrialS : INFINITY;
  if (request.time_s() > 0) search_s = std::min(search_s, request.time_s());
  return (std::isinf(search_s) ? kDefaultSearchS : search_s) + kAssumedRaceS;
}

}  // namespace

std::vector<v1::Device> ChooseDevices(const std::vector<std::string>& names, Api& api) {
  const v1::ListDevicesResponse listed = api.ListDevices({});
  std::vector<v1::Device> devices(listed.devices().begin(), listed.devices().end());
  if (devices.empty()) throw Unavailable("this host has no device (`warptune doctor` says why)");
  const auto is_called = [](const v1::Device& device, const std::string& name) {
    return name == "all" || name == device.id() || name == device.backend() ||
           name == Lower(device.uuid());
  };
  std::vector<std::string> wanted = Split(Lower(Join(names)), ","), ids;
  if (wanted.empty() && BackendOf(devices.front()).is_host) return devices;
  ids.reserve(devices.size());
  for (const v1::Device& device : devices) ids.push_back(device.id());
  for (const std::string& name : wanted) {
    if (std::ranges::none_of(devices, [&](const auto& each) { return is_called(each, name); })) {
      throw InvalidInput("there is no device '{}'; this host has {}", name, Join(ids));
    }
  }
  std::erase_if(devices, [&](const v1::Device& device) {
    if (wanted.empty()) return BackendOf(device).is_host;
    return std::ranges::none_of(wanted, [&](const auto& name) { return is_called(device, name); });
  });
  return devices;
}

void LookUpTask(SweepTask& task, Api& api, const std::stop_token& stop) {
  v1::LookupRequest request;
  *request.mutable_query() = task.item.request.query();
  request.mutable_query()->set_device(task.device);
  request.set_uncounted(true);
  try {
    const v1::LookupResponse found = LookUpPatiently(request, api, stop);
    *task.result.mutable_context() = found.context();
    const bool exact = found.match() == v1::LookupResponse::EXACT;
    task.tried = exact ? found.search().tried() : 0;
    task.expected_gain = exact ? kGainOfUnfinished : found.expected_gain();
    const v1::TuneRequest& asked = task.item.request;
    if (!exact || asked.retune()) return;
    if (!asked.rerace() && IsUnfinished(found.search(), asked.budget(), asked.time_s())) return;
    task.state = State::kKnown;
    *task.result.mutable_candidate() = found.candidate();
    task.result.mutable_timing()->set_median_us(found.time_us());
  } catch (const Error& error) {
    // A problem whose every default has failed may still have a configuration that works.
    task.expected_gain = 1;
    if (error.code() == Error::Code::kFailed) return;
    if (error.code() != Error::Code::kInvalidInput && error.code() != Error::Code::kNotFound) throw;
    task.state = State::kFailed;
    task.error = error.what();
  }
}

SweepPlan PlanSweep(const std::vector<SweepItem>& items, const std::vector<v1::Device>& devices,
                    Api& api, const std::stop_token& stop) {
  SweepPlan plan;
  std::map<std::string, size_t> places;  // by the kind of device
  for (const v1::Device& device : devices) {
    const std::string key = DeviceKey(device);
    const auto [place, fresh] = places.try_emplace(key + device.toolchain(), plan.size());
    if (fresh) plan.emplace_back();
    SweepQueue& queue = plan[place->second];
    queue.devices.push_back(device.id());
    if (!fresh) continue;

    std::set<std::string> seen;
    for (const SweepItem& item : items) {
      if (!item.device_key.empty() && item.device_key != key) continue;
      SweepTask task{.item = item, .device = device.id()};
      if (BackendOf(device).is_host) {
        auto& options = *task.item.request.mutable_query()->mutable_options();
        options.insert(item.host_options.begin(), item.host_options.end());
      }
      try {
        if (!stop.stop_requested()) LookUpTask(task, api, stop);
      } catch (const Error&) {
        if (!stop.stop_requested()) throw;
      }
      if (!task.result.has_context() ||
          seen.insert(item.request.query().template_name() + ContextKey(task.result.context()))
              .second) {
        queue.tasks.push_back(std::move(task));
      }
    }
  }
  return plan;
}

void OrderForWarmth(std::vector<SweepTask>& tasks) {
  std::vector<SweepTask> ordered;
  std::map<std::string, std::vector<SweepTask>> families;
  for (SweepTask& task : tasks) {
    auto& list = task.result.has_context() && task.state != State::kFailed
                     ? families[QueryFamily(QueryOf(task.result.context()))]
                     : ordered;
    list.push_back(std::move(task));
  }
  for (auto& [name, family] : families) {
    for (size_t first = 0; first < family.size(); first += kMostOrderedTogether) {
      const size_t count = std::min(kMostOrderedTogether, family.size() - first);
      OrderFamily(std::span(family).subspan(first, count), ordered);
    }
  }
  tasks = std::move(ordered);
}

double EstimateSeconds(const SweepPlan& plan) {
  double longest_s = 0;
  for (const SweepQueue& queue : plan) {
    std::vector<double> busy_s(queue.devices.size());
    for (const SweepTask& task : queue.tasks) {
      if (task.state != State::kPending) continue;
      *std::ranges::min_element(busy_s) += EstimateTaskS(task.item.request);
    }
    double queue_s = std::ranges::max(busy_s);
    if (queue.totals.time_s > 0) queue_s = std::min(queue_s, queue.totals.time_s + kAssumedRaceS);
    if (queue.totals.trials > 0) {
      queue_s = std::min(queue_s, static_cast<double>(queue.totals.trials) *
                                      kAssumedTrialWithRacesS / static_cast<double>(busy_s.size()));
    }
    longest_s = std::max(longest_s, queue_s);
  }
  return longest_s;
}

size_t CountTasks(const SweepPlan& plan, State state) {
  size_t count = 0;
  for (const SweepQueue& queue : plan) {
    count += std::ranges::count(queue.tasks, state, &SweepTask::state);
  }
  return count;
}

}  // namespace warptune
