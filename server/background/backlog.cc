#include "server/background/backlog.h"

#include <algorithm>

#include "base/digest.h"
#include "db/misses.h"
#include "runtime/device.h"
#include "runtime/search_extent.h"
#include "server/lookup/buckets.h"
#include "server/query.h"

namespace warptune {
namespace {

constexpr size_t kMostTasks = 64;
constexpr size_t kMostRemembered = 20'000;

bool IsFor(const v1::Context& context, const v1::Device& device) {
  return context.device_key() == DeviceKey(device) && context.toolchain() == device.toolchain();
}

std::optional<v1::Query> QueryOn(const v1::Device& device, const v1::Miss& miss,
                                 const Catalog& catalog) {
  auto query = QueryOf(miss, catalog.IsInstalled(miss.context().template_name()));
  if (query) query->set_device(device.id());
  return query;
}

bool NeedsTuning(const v1::LookupResponse& response) {
  if (IsUnfinished(response.search())) return true;
  if (response.match() == v1::LookupResponse::EXACT) return false;
  return response.match() != v1::LookupResponse::NEAREST ||
         BucketOf(response.tuned_for()) != BucketOf(response.context());
}

std::string TaskKey(const std::string& subject, const Template& source) {
  KeyBuilder key;
  for (const Kernel& kernel : source.kernels) key.Add("kernel", kernel.key);
  return key.Add("task", subject).Finish();
}

}  // namespace

std::shared_ptr<const Answer> Backlog::Ask(const v1::Query& query) try {
  return lookups_.Find(query);
} catch (const Error&) {
  return nullptr;
}

void Backlog::Note(const Answer& answer) {
  if (!answer.check && answer.set_aside.empty()) return;
  const std::lock_guard lock(mutex_);
  if (reported_.size() >= kMostRemembered) reported_.clear();
  if (!answer.set_aside.empty() &&
      reported_.insert(Digest(answer.context_key + answer.set_aside)).second) {
    on_set_aside_(answer.response.context(), answer.set_aside);
  }
  if (!answer.check) return;
  if (unverified_.size() >= kMostRemembered || unverified_.contains(answer.context_key)) return;
  v1::Miss& subject = unverified_[answer.context_key];
  *subject.mutable_context() = answer.response.context();
  subject.set_template_path(answer.template_path);
}

std::vector<BackgroundTask> Backlog::ToVerify(const v1::Device& device) {
  std::unique_lock lock(mutex_);
  std::vector<BackgroundTask> tasks;
  for (const auto& [context_key, subject] : std::map(unverified_)) {
    if (!IsFor(subject.context(), device)) continue;
    lock.unlock();
    std::optional<v1::Query> query = QueryOn(device, subject, lookups_.catalog());
    const std::shared_ptr<const Answer> answer = query ? Ask(*query) : nullptr;
    const bool doubtful = answer && answer->check;
    std::string key = doubtful ? context_key + Identity(answer->check->candidate) : "";
    lock.lock();
    if (!query || !doubtful || given_up_.contains(key)) {
      unverified_.erase(context_key);
    } else {
      tasks.push_back({BackgroundTask::kVerify, std::move(key), *std::move(query), *answer->check});
      if (tasks.size() == kMostTasks) break;
    }
  }
  return tasks;
}

std::optional<BackgroundTask> Backlog::TaskFor(const std::string& context_key, const v1::Miss& miss,
                                               const v1::Device& device) {
  if (!IsFor(miss.context(), device)) return std::nullopt;
  std::unique_lock lock(mutex_);
  if (served_.size() > kMostRemembered) served_.clear();
  if (served_[context_key] == miss.count()) return std::nullopt;
  lock.unlock();
  std::optional<v1::Query> query = QueryOn(device, miss, lookups_.catalog());
  if (!query) return std::nullopt;
  const auto answer = Ask(*query);
  const bool needed = answer && NeedsTuning(answer->response);
  std::string key = needed ? TaskKey(BucketOf(miss.context()), *answer->source) : "";
  lock.lock();
  if (needed && !given_up_.contains(key))
    return BackgroundTask{BackgroundTask::kTune, std::move(key), *std::move(query)};
  served_[context_key] = miss.count();
  return std::nullopt;
}

bool Backlog::HasToTune(const v1::Device& device) {
  return std::ranges::any_of(ReadMisses(database_, MissedBy::kThisNode), [&](const auto& entry) {
    return TaskFor(entry.first, entry.second, device).has_value();
  });
}

std::vector<BackgroundTask> Backlog::ToTune(const v1::Device& device) {
  struct Bucket {
    BackgroundTask task;
    uint64_t total = 0, most = 0;
  };
  std::map<std::string, Bucket> buckets;
  for (const auto& [context_key, miss] : ReadMisses(database_, MissedBy::kThisNode)) {
    std::optional<BackgroundTask> task = TaskFor(context_key, miss, device);
    if (!task) continue;
    Bucket& bucket = buckets[task->key];
    bucket.total += miss.count();
    if (miss.count() > bucket.most) bucket = {*std::move(task), bucket.total, miss.count()};
  }

  std::vector<Bucket> ranking;
  ranking.reserve(buckets.size());
  for (auto& [key, bucket] : buckets) ranking.push_back(std::move(bucket));
  std::ranges::stable_sort(ranking, std::greater(), &Bucket::total);
  std::vector<BackgroundTask> tasks;
  for (Bucket& bucket : ranking) {
    if (tasks.size() < kMostTasks) tasks.push_back(std::move(bucket.task));
  }
  return tasks;
}

void Backlog::GiveUp(const BackgroundTask& task) {
  const std::lock_guard lock(mutex_);
  if (given_up_.size() >= kMostRemembered) given_up_.clear();
  given_up_.insert(task.key);
}

}  // namespace warptune
