#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "proto/api.h"

namespace warptune {

// Runs one job at a time on each device, in order of arrival. Thread-safe.
class JobQueue {
 public:
  using Report = std::function<void(const v1::Progress&)>;
  using Work = std::function<v1::Result(const Report&, const std::stop_token&)>;

  ~JobQueue() { Shutdown(); }

  // Joins the unfinished job with this key, unless that is empty, or else queues `work` as
  // `description` says, and follows the job to its end. Throws what the job threw. A job is
  // cancelled when its last observer hangs up.
  void Run(const std::string& key, const v1::Job& description, Work work,
           const Api::JobObserver& observer);

  // The unfinished jobs and the last few that ended, oldest first.
  std::vector<v1::Job> List();

  // Whether a caller's job is queued or running on the device.
  bool HasCallers(const std::string& device);

  // Set it before the first job. It is called for each that ends, and must not use the queue.
  void OnEnd(std::function<void(const v1::Job&)> listener) { on_end_ = std::move(listener); }

  // False if the job has ended. Throws NotFound.
  bool Cancel(uint64_t id);

  // Cancels every job, waits for them to end, and refuses new ones.
  void Shutdown();

 private:
  struct Entry {
    std::string key;
    Work work;
    v1::Job job;
    std::exception_ptr error;
    std::stop_source stop;
    int observers = 0;
    uint64_t version = 0;

    bool ended() const { return job.state() != v1::Job::QUEUED && job.state() != v1::Job::RUNNING; }
  };

  std::shared_ptr<Entry> Join(const std::string& key, const v1::Job& description, Work work);
  void Serve(const std::string& device, const std::stop_token& shutdown);
  void Execute(Entry& entry);
  void Stop(Entry& entry);
  void End(Entry& entry, v1::Job::State state, std::exception_ptr error = nullptr);

  std::function<void(const v1::Job&)> on_end_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<std::shared_ptr<Entry>> entries_;
  uint64_t last_id_ = 0;
  bool closed_ = false;
  std::map<std::string, std::jthread> threads_;  // by device
};

}  // namespace warptune
