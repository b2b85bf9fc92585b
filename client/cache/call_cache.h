#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "client/cache/thread_cache.h"
#include "runtime/shape_class.h"

namespace warptune::client {

// A newer answer for a call, with its binary. It waits until the call is next prepared.
struct Successor {
  v1::LookupResponse Answer() const;

  std::string answer_bytes;  // far smaller than the message, and it may wait for ever
  std::shared_ptr<const std::string> code;
  std::string preferred_key;  // if the answer is provisional, the best kernel's build key
};

using SuccessorPointer = std::shared_ptr<const Successor>;

// A client's prepared calls, behind the threads' own caches. It knows which may be out of date:
// each change of winners begins a new epoch. It also knows which provisional calls are hot, and so
// worth a compile. Thread-safe.
class CallCache {
 public:
  using Key = CallKey::Words;

  struct Held {
    Key key;
    CallPointer call;
    SuccessorPointer successor;  // may be null
  };

  explicit CallCache(size_t capacity) : capacity_(std::max<size_t>(capacity, 1)) {}

  // A new use of the call, and its successor. Each is null if there is none.
  std::pair<std::shared_ptr<Use>, SuccessorPointer> Find(const Key& key);

  // `epoch` is from before the call was looked up. If another thread was quicker, this is a use of
  // that one's call, unless only that one is provisional. The calls that have been idle longest
  // make room.
  std::shared_ptr<Use> Add(const Key& key, CallPointer call, uint64_t epoch);

  std::vector<Held> All() const;

  uint64_t epoch() const;

  // Of one template's winners, or with an empty name of all.
  void NoteChange(const std::string& template_name);

  // Those that were looked up before the last change that concerns them, the latest used first.
  std::vector<Held> Stale() const;

  // Says what a lookup in `epoch` gave: `successor`, or if that is null the same as the stale call.
  // A successor makes the threads look here again.
  void Update(const Held& stale, SuccessorPointer successor, uint64_t epoch);

  // Replaces the call with what was made of its successor, unless a newer one has come. If `made`
  // is null, the call stays and the successor is dropped.
  void Promote(const Key& key, const SuccessorPointer& successor, CallPointer made);

  // Counts the calls' hits since the last survey, for the two functions below.
  void Survey();

  // The provisional call that was used last, of those that are hot. It is not given again until it
  // is hot again.
  std::optional<Held> TakeHot();

  // Says what a lookup of the best kernel in `epoch` gave. If that failed, `successor` is null, and
  // the call stays provisional until winners change.
  void Upgrade(const Key& key, SuccessorPointer successor, uint64_t epoch);

  // Each call that is not exact, once for each time that its hits have doubled since it was last
  // given. At most `limit` in all.
  std::vector<CallPointer> TakeMisses(size_t limit);

 private:
  // What must not be destroyed until the lock is released.
  using Garbage = std::vector<std::shared_ptr<const void>>;

  struct Entry {
    // Adds the uses' new hits to `hits`, and says whether there were any.
    bool CountHits(Garbage& garbage);
    void RetireUses(Garbage& garbage);
    std::shared_ptr<Use> NewUse(const Key& key);

    CallPointer call;
    uint64_t epoch = 0;
    uint64_t last_active = 0;  // by `clock_`
    Stopwatch age = {};
    bool old = false;   // at the last survey
    bool used = false;  // since then
    bool hot = false;
    std::string preferred_key = {};  // of the latest answer; empty if there is nothing to build
    uint64_t hits = 1;
    int doublings_reported = 1;
    SuccessorPointer successor = {};
    std::vector<std::pair<std::weak_ptr<Use>, uint64_t>> uses = {};  // with their hits so far
  };

  // For a binary that provisional calls wait for.
  struct Demand {
    Shape last_shape;
    uint64_t shapes = 0;
  };

  void Evict(Garbage& garbage);
  void NoteUse(Entry& entry);
  void NoteDemand(Entry& entry);

  const size_t capacity_;

  // ForkLock::kClient guards these.
  std::map<Key, Entry> entries_;
  std::map<std::string, uint64_t> changes_;  // the epoch that each template's last one began
  std::map<std::string, Demand> demands_;    // by build key
  uint64_t epoch_ = 0, clock_ = 0;
};

}  // namespace warptune::client
