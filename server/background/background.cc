#include "server/background/background.h"

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "base/named_lock.h"
#include "runtime/device.h"
#include "server/background/contention_monitor.h"
#include "server/background/recheck.h"
#include "server/jobs/tuning_job.h"
#include "tuner/measure/setup.h"
#include "tuner/measure/sharing.h"

namespace warptune {
namespace {

constexpr auto kTick = std::chrono::milliseconds(100);
constexpr auto kFlushInterval = std::chrono::milliseconds(500);

// For candidates' workspaces and the application's own growth, beyond all that a worker takes.
constexpr double kSpareBytes = 1 << 30;

// A job that has had this long over its attempts only finishes: it races what it has found.
constexpr double kPatienceS = 30;
constexpr double kLastSearchS = 0.5;

// After a trouble of the host's, such as a full disk or MPS, a device rests for longer each time.
constexpr double kShortestRestS = 1;
constexpr double kLongestRestS = 600;

// Calls `step` until a stop is requested. After an error, such as a full disk, it tries again.
std::jthread Repeat(std::chrono::milliseconds pause,
                    std::function<void(const std::stop_token&)> step) {
  return std::jthread([pause, step = std::move(step)](const std::stop_token& stop) {
    for (auto rest = pause; !stop.stop_requested();) {
      try {
        SleepFor(std::exchange(rest, pause), stop);
        step(stop);
      } catch (const std::exception&) {
        rest = std::chrono::seconds(5);
      }
    }
  });
}

}  // namespace

// One device's share of the work.
class Background::Station {
 public:
  Station(Background& owner, v1::Device device) : owner_(owner), device_(std::move(device)) {}

  void Step(const std::stop_token& stop) {
    if (!options_.may_use(device_)) {
      idle_for_ = {};
      return;
    }
    if (rested_.elapsed_s() < rest_s_) return;
    const uint64_t flushes = parts_.misses.Flushes(DeviceKey(device_));
    const bool may_tune = options_.misses != MissPolicy::kRecord && MayHaveMisses(flushes);
    std::vector<BackgroundTask> tasks = parts_.backlog.ToVerify(device_);
    if ((tasks.empty() && !may_tune) || parts_.jobs.HasCallers(device_.id())) {
      idle_for_ = {};
      return;
    }
    const std::optional<double> free_bytes = MemoryIfFree(stop);
    if (!free_bytes) return;

    if (may_tune) {
      const std::vector<BackgroundTask> to_tune = parts_.backlog.ToTune(device_);
      if (to_tune.empty()) exhausted_at_ = flushes;
      tasks.insert(tasks.end(), to_tune.begin(), to_tune.end());
    }
    for (const BackgroundTask& task : tasks) {
      if (Attempt(task, *free_bytes, stop)) break;
    }
    idle_for_ = {};
  }

 private:
  // Watching the device costs something, so it begins only with a reason: at first the misses of
  // earlier runs, and then any new one.
  bool MayHaveMisses(uint64_t flushes) {
    if (!surveyed_ && !parts_.backlog.HasToTune(device_)) exhausted_at_ = flushes;
    surveyed_ = true;
    return flushes != exhausted_at_;
  }

  // The free memory, if the policy lets a job start now.
  std::optional<double> MemoryIfFree(const std::stop_token& stop) {
    const std::optional<Load> load = owner_.gauge_(device_, stop);
    if (options_.misses == MissPolicy::kAlways) {
      return load ? static_cast<double>(load->free_bytes) : INFINITY;
    }
    if (!load || load->busy) {
      idle_for_ = {};
      return std::nullopt;
    }
    if (idle_for_.elapsed_s() < options_.idle_after_s) return std::nullopt;
    return static_cast<double>(load->free_bytes);
  }

  // False if it has to wait: for memory, or because another device or daemon has taken it.
  bool Attempt(const BackgroundTask& task, double free_bytes, const std::stop_token& stop) {
    NamedLock claim(options_.locks, "task " + task.key);
    if (!claim.TryLock()) return false;
    bool fits = true;
    try {
      const Problem problem = parts_.lookups.Resolve(task.query);
      fits = BytesLeftByWorker(problem, free_bytes) >=
             (options_.misses == MissPolicy::kAlways ? 0 : kSpareBytes);
      if (fits && Run(task, problem, stop)) spent_s_.erase(task.key);
      rest_s_ = 0;
    } catch (const std::exception& exception) {
      // If it became a job, the list of jobs has the reason.
      const auto* error = dynamic_cast<const Error*>(&exception);
      if (error != nullptr && error->code() == Error::Code::kUnavailable) {
        rest_s_ = std::clamp(2 * rest_s_, kShortestRestS, kLongestRestS);
        rested_ = {};
      } else {
        parts_.backlog.GiveUp(task);
        spent_s_.erase(task.key);
      }
    }
    return fits;
  }

  // False if it gave way to other work. Its trials are stored, so the next attempt resumes.
  bool Run(const BackgroundTask& task, const Problem& problem, const std::stop_token& stop) {
    RequireSafeForBackground(device_, parts_.pool.host().program(), stop);
    v1::Job description;
    *description.mutable_context() = problem.context();
    description.set_device(device_.id());
    description.set_background(true);
    const auto contention =
        std::make_shared<ContentionMonitor>(owner_.gauge_, device_, parts_.pool);
    const JobQueue::Work work = task.kind == BackgroundTask::kVerify
                                    ? Verifying(task, problem)
                                    : Tuning(task, problem, contention);
    bool yielded = false;
    const Stopwatch watch;
    try {
      parts_.jobs.Run(task.key, description, work, [&](const v1::Job&) {
        yielded = stop.stop_requested() || contention->disturbed() ||
                  parts_.jobs.HasCallers(device_.id()) || !options_.may_use(device_);
        return !yielded;
      });
      return true;
    } catch (const Error& error) {
      if (!yielded || error.code() != Error::Code::kCancelled) throw;
      spent_s_[task.key] += watch.elapsed_s();
      return false;
    }
  }

  // Work can outlive the station, so it holds all that it needs.
  JobQueue::Work Verifying(const BackgroundTask& task, const Problem& problem) const {
    return [parts = parts_, problem, check = task.check](const JobQueue::Report& report,
                                                         const std::stop_token& stop) {
      v1::Progress progress;
      progress.set_phase("verifying");
      report(progress);
      Recheck(problem, check, parts.store, parts.pool, stop);
      v1::Result result;
      *result.mutable_context() = problem.context();
      *result.mutable_candidate() = check.candidate;
      return result;
    };
  }

  JobQueue::Work Tuning(const BackgroundTask& task, const Problem& problem,
                        const std::shared_ptr<ContentionMonitor>& contention) {
    v1::TuneRequest request;
    if (spent_s_[task.key] > kPatienceS) request.set_time_s(kLastSearchS);
    const auto job = std::make_shared<TuningJob>(problem, request, TuningJob::Gains::kConfirmed);
    const bool polite = options_.misses != MissPolicy::kAlways;
    return [parts = parts_, job, contention, polite](const JobQueue::Report& report,
                                                     const std::stop_token& stop) {
      const auto report_and_glance = [&](const v1::Progress& progress) {
        report(progress);
        if (polite && progress.phase() != "done") contention->Glance(stop);
      };
      return job->Run(parts.store, parts.lookups, parts.pool, report_and_glance, stop);
    };
  }

  Background& owner_;
  const Parts& parts_ = owner_.parts_;
  const BackgroundOptions& options_ = owner_.options_;
  const v1::Device device_;
  Stopwatch idle_for_, rested_;
  double rest_s_ = 0;
  bool surveyed_ = false;
  std::optional<uint64_t> exhausted_at_;   // the count of flushes when nothing was left to tune
  std::map<std::string, double> spent_s_;  // on tasks that gave way
};

MissPolicy ParseMissPolicy(const std::string& name) {
  return static_cast<MissPolicy>(
      FindName("miss policy", name, {"off", "record", "idle", "always"}));
}

Background::Background(Parts parts, BackgroundOptions options)
    : parts_(parts), options_(std::move(options)) {
  threads_.push_back(Repeat(kFlushInterval, [this](const auto&) { parts_.misses.Flush(); }));
  for (v1::Device& device : parts_.pool.host().Devices()) {
    const auto station = std::make_shared<Station>(*this, std::move(device));
    threads_.push_back(Repeat(kTick, [station](const auto& stop) { station->Step(stop); }));
  }
}

}  // namespace warptune
