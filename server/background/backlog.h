#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "server/lookup/lookup.h"

namespace warptune {

// A piece of background work.
struct BackgroundTask {
  enum Kind {
    kVerify,  // another node's winner or quarantine
    kTune,
  };

  Kind kind;
  std::string key;  // the same for tasks that would do the same work
  v1::Query query;
  PendingCheck check = {};  // what to verify
};

// What the daemon would do with a free device. Thread-safe.
class Backlog {
 public:
  using SetAsideListener = std::function<void(const v1::Context&, const std::string& claim)>;

  Backlog(Database& database, Lookups& lookups) : database_(database), lookups_(lookups) {}

  // Set it before the first answer. It is called once for each claim that was set aside.
  void OnSetAside(SetAsideListener listener) { on_set_aside_ = std::move(listener); }

  // For each answer that is served: it may have a pending check, or have set a claim aside.
  void Note(const Answer& answer);

  std::vector<BackgroundTask> ToVerify(const v1::Device& device);

  // One task for each of the most missed buckets of shapes, the most missed first. It is for the
  // bucket's most missed shape, whose winner then serves the others as their nearest.
  std::vector<BackgroundTask> ToTune(const v1::Device& device);

  // Whether there would be any. It stops at the first.
  bool HasToTune(const v1::Device& device);

  // It is not offered again until the daemon restarts, or its template changes.
  void GiveUp(const BackgroundTask& task);

 private:
  // Nothing if the miss is another device's, or needs no tuning.
  std::optional<BackgroundTask> TaskFor(const std::string& context_key, const v1::Miss& miss,
                                        const v1::Device& device);

  // Null if it is no longer a valid query, or has no answer.
  std::shared_ptr<const Answer> Ask(const v1::Query& query);

  Database& database_;
  Lookups& lookups_;
  SetAsideListener on_set_aside_ = [](const v1::Context&, const std::string&) {};
  std::mutex mutex_;
  std::set<std::string> reported_;              // claims that were set aside
  std::map<std::string, v1::Miss> unverified_;  // by context
  std::map<std::string, uint64_t> served_;      // a miss's count when it last needed no tuning
  std::set<std::string> given_up_;
};

}  // namespace warptune
