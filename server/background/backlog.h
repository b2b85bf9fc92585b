#pragma once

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
    kVerify,  // another node's winner
    kTune,
  };

  Kind kind;
  std::string key;  // the same for tasks that would do the same work
  v1::Query query;
};

// What the daemon would do with a free device. Thread-safe.
class Backlog {
 public:
  Backlog(Database& database, Lookups& lookups) : database_(database), lookups_(lookups) {}

  // Notes that a winner from elsewhere was served unverified.
  void Distrust(const Answer& answer);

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
  std::mutex mutex_;
  std::map<std::string, v1::Miss> unverified_;  // by context
  std::map<std::string, uint64_t> served_;      // a miss's count when it last needed no tuning
  std::set<std::string> given_up_;
};

}  // namespace warptune
