#include "server/jobs/job_queue.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace warptune {
namespace {

constexpr int kMaxUnfinishedJobs = 1000;
constexpr int kRememberedJobs = 100;
constexpr auto kHeartbeat = std::chrono::milliseconds(250);

}  // namespace

void JobQueue::Run(const std::string& key, const v1::Job& description, Work work,
                   const Api::JobObserver& observer) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Entry> entry = Join(key, description, std::move(work));
  ++entry->observers;
  for (bool ended = false; !ended;) {
    const v1::Job job = entry->job;
    const uint64_t version = entry->version;
    ended = entry->ended();
    lock.unlock();
    try {
      if (!observer(job) && !ended) throw Cancelled();
    } catch (...) {
      lock.lock();
      if (--entry->observers == 0) Stop(*entry);
      throw;
    }
    lock.lock();
    changed_.wait_for(lock, kHeartbeat, [&] { return ended || entry->version != version; });
  }
  if (entry->error) std::rethrow_exception(entry->error);
}

std::shared_ptr<JobQueue::Entry> JobQueue::Join(const std::string& key, const v1::Job& description,
                                                Work work) {
  if (closed_) throw Unavailable("the daemon is stopping");
  for (const std::shared_ptr<Entry>& entry : entries_) {
    const bool same = !key.empty() && entry->key == key;
    if (same && !entry->ended() && !entry->stop.stop_requested()) return entry;
  }
  auto ended = std::ranges::count_if(entries_, &Entry::ended);
  if (std::ssize(entries_) - ended >= kMaxUnfinishedJobs) {
    throw Unavailable("{} jobs are waiting already", kMaxUnfinishedJobs);
  }
  entries_.remove_if(
      [&](const auto& entry) { return entry->ended() && ended-- > kRememberedJobs; });

  const auto entry = std::make_shared<Entry>(Entry{key, std::move(work), description});
  entry->job.set_id(++last_id_);
  entry->job.set_state(v1::Job::QUEUED);
  entries_.push_back(entry);
  threads_.try_emplace(description.device(),
                       [this, device = description.device()](const std::stop_token& shutdown) {
                         Serve(device, shutdown);
                       });
  changed_.notify_all();
  return entry;
}

void JobQueue::Serve(const std::string& device, const std::stop_token& shutdown) {
  std::unique_lock lock(mutex_);
  auto next = entries_.end();
  const auto has_job = [&] {
    next = std::ranges::find_if(entries_, [&](const auto& entry) {
      return entry->job.state() == v1::Job::QUEUED && entry->job.device() == device;
    });
    return next != entries_.end();
  };
  while (changed_.wait(lock, shutdown, has_job)) {
    // Once it has ended, the list may drop it before Execute has returned.
    const std::shared_ptr<Entry> entry = *next;  // NOLINT(performance-unnecessary-copy-*)
    entry->job.set_state(v1::Job::RUNNING);
    lock.unlock();
    Execute(*entry);
    lock.lock();
  }
}

void JobQueue::Execute(Entry& entry) {
  const Report report = [&](const v1::Progress& progress) {
    const std::lock_guard lock(mutex_);
    *entry.job.mutable_progress() = progress;
    ++entry.version;
    changed_.notify_all();
  };
  try {
    v1::Result result = entry.work(report, entry.stop.get_token());
    const std::lock_guard lock(mutex_);
    *entry.job.mutable_result() = std::move(result);
    End(entry, v1::Job::DONE);
  } catch (const std::exception& error) {
    const std::lock_guard lock(mutex_);
    entry.job.set_error(Printable(error.what()));
    End(entry, entry.stop.stop_requested() ? v1::Job::CANCELLED : v1::Job::FAILED,
        std::current_exception());
  }
}

void JobQueue::Stop(Entry& entry) {
  entry.stop.request_stop();
  if (entry.job.state() == v1::Job::QUEUED) {
    End(entry, v1::Job::CANCELLED, std::make_exception_ptr(Cancelled()));
  }
}

void JobQueue::End(Entry& entry, v1::Job::State state, std::exception_ptr error) {
  entry.job.set_state(state);
  entry.error = std::move(error);
  entry.work = nullptr;
  if (on_end_) on_end_(entry.job);
  ++entry.version;
  changed_.notify_all();
}

std::vector<v1::Job> JobQueue::List() {
  const std::lock_guard lock(mutex_);
  std::vector<v1::Job> jobs;
  jobs.reserve(entries_.size());
  for (const std::shared_ptr<Entry>& entry : entries_) jobs.push_back(entry->job);
  return jobs;
}

bool JobQueue::HasCallers(const std::string& device) {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(entries_, [&](const std::shared_ptr<Entry>& entry) {
    return !entry->ended() && !entry->job.background() && entry->job.device() == device;
  });
}

bool JobQueue::Cancel(uint64_t id) {
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Entry>& entry : entries_) {
    if (entry->job.id() != id) continue;
    if (entry->ended()) return false;
    Stop(*entry);
    return true;
  }
  throw NotFound("there is no job {}", id);
}

void JobQueue::Shutdown() {
  std::map<std::string, std::jthread> joined_on_return;
  const std::lock_guard lock(mutex_);
  closed_ = true;
  for (const std::shared_ptr<Entry>& entry : entries_) Stop(*entry);
  joined_on_return.swap(threads_);
}

}  // namespace warptune
