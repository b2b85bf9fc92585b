#include "sweep/run.h"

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
      : api_(api),
        listener_(listener),
        mutex_(mutex),
        stop_(stop),
        schedule_(MakeSchedule(queue, api, stop)),
        working_(queue.devices.size()) {}

  void Serve(const std::string& device) {
    std::unique_lock lock(mutex_);
    while (!stop_.stop_requested()) {
      const std::optional<Schedule::Turn> turn = schedule_->Next();
      if (!turn) break;
      SweepTask& task = *turn->task;
      task.device = device;
      lock.unlock();
      const std::optional<Error> error = Attempt(task, turn->request);
      lock.lock();
      if (error && stop_.stop_requested()) break;
      // A broken device fails at once, and would take most of the tasks from those that work.
      if (error && error->code() == Error::Code::kUnavailable && working_ > 1) {
        listener_.note(fmt::format("going on without {}: {}", device, error->what()));
        schedule_->PutBack(*turn);
        break;
      }
      if (error) {
        task.state = SweepTask::State::kFailed;
        task.error = error->what();
      }
      schedule_->End(*turn);
      listener_.ended(task);
    }
    --working_;
  }

 private:
  std::optional<Error> Attempt(SweepTask& task, const v1::TuneRequest& request) {
    task.progress.Clear();
    try {
      // Another process, or the fleet, may have found the winner since the plan was made.
      if (task.state == SweepTask::State::kPending) LookUpTask(task, api_, stop_);
      const bool has_had_turns = task.state == SweepTask::State::kTuned;
      if (task.state == SweepTask::State::kPending || has_had_turns) Tune(task, request);
      return std::nullopt;
    } catch (const Error& error) {
      return error;
    } catch (const std::exception& error) {
      return Failed("{}", error.what());
    }
  }

  void Tune(SweepTask& task, v1::TuneRequest request) {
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
  const std::unique_ptr<Schedule> schedule_;
  size_t working_;  // devices that will still ask for a turn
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
