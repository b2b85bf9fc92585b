#include "sweep/run.h"

#include <deque>
#include <list>
#include <mutex>
#include <thread>

#include "base/error.h"

namespace warptune {
namespace {

// Hands one queue's tasks to its devices.
class Dispatcher {
 public:
  Dispatcher(SweepQueue& queue, Api& api, const SweepListener& listener, std::mutex& mutex,
             const std::stop_token& stop)
      : api_(api), listener_(listener), mutex_(mutex), stop_(stop), working_(queue.devices.size()) {
    for (SweepTask& task : queue.tasks) {
      if (task.state == SweepTask::State::kPending) waiting_.push_back(&task);
    }
  }

  void Serve(const std::string& device) {
    std::unique_lock lock(mutex_);
    while (!waiting_.empty() && !stop_.stop_requested()) {
      SweepTask& task = *waiting_.front();
      waiting_.pop_front();
      task.device = device;
      lock.unlock();
      const std::optional<Error> error = Attempt(task);
      lock.lock();
      if (error && stop_.stop_requested()) break;
      // A broken device fails at once, and would take most of the tasks from those that work.
      if (error && error->code() == Error::Code::kUnavailable && working_ > 1) {
        listener_.note(fmt::format("going on without {}: {}", device, error->what()));
        waiting_.push_front(&task);
        break;
      }
      if (error) {
        task.state = SweepTask::State::kFailed;
        task.error = error->what();
      }
      listener_.ended(task);
    }
    --working_;
  }

 private:
  std::optional<Error> Attempt(SweepTask& task) {
    try {
      // Another process, or the fleet, may have found the winner since the plan was made.
      LookUpTask(task, api_, stop_);
      if (task.state == SweepTask::State::kPending) Tune(task);
      return std::nullopt;
    } catch (const Error& error) {
      return error;
    } catch (const std::exception& error) {
      return Failed("{}", error.what());
    }
  }

  void Tune(SweepTask& task) {
    v1::TuneRequest request = task.item.request;
    request.mutable_query()->set_device(task.device);
    api_.Tune(request, [&](const v1::Job& job) {
      task.progress = job.progress();
      if (job.has_result()) task.result = job.result();
      return !stop_.stop_requested();
    });
    task.state = SweepTask::State::kTuned;
  }

  Api& api_;
  const SweepListener& listener_;
  std::mutex& mutex_;
  const std::stop_token& stop_;
  std::deque<SweepTask*> waiting_;
  size_t working_;  // devices that will still look at `waiting_`
};

}  // namespace

void RunSweep(SweepPlan& plan, Api& api, const SweepListener& listener,
              const std::stop_token& stop) {
  std::mutex mutex;
  std::list<Dispatcher> dispatchers;
  std::vector<std::jthread> threads;
  for (SweepQueue& queue : plan) {
    Dispatcher& dispatcher = dispatchers.emplace_back(queue, api, listener, mutex, stop);
    for (const std::string& device : queue.devices) {
      threads.emplace_back([&dispatcher, &device] { dispatcher.Serve(device); });
    }
  }
}

}  // namespace warptune
