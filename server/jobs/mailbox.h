#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>

#include "tuner/measure/caller.h"

namespace warptune {

class Mailbox;

// Takes what callers tell to the jobs that asked. Thread-safe.
class OpenAsks {
 public:
  // Throws NotFound if the ask is not open, and InvalidInput if this is no answer to it.
  void Tell(const v1::TellRequest& told);

 private:
  friend class Mailbox;

  std::mutex mutex_;  // also guards every mailbox
  std::map<uint64_t, Mailbox*> open_;
};

// Between one job's thread, which asks, and its caller's stream. Thread-safe.
class Mailbox {
 public:
  explicit Mailbox(OpenAsks& asks) : asks_(asks) {}

  // As AskCaller. `announce` has to wake the stream.
  v1::TellRequest Ask(v1::Ask ask, double timeout_s, const std::function<void()>& announce,
                      const std::stop_token& stop);

  // These two are for the stream.
  std::optional<v1::Ask> TakeAsk();  // each only once
  void NoteHangUp();

 private:
  friend class OpenAsks;

  struct Exchange {
    v1::Ask ask;
    std::stop_token stop;
    bool taken = false, caller_died = false;
    std::optional<v1::TellRequest> told = {};
  };

  OpenAsks& asks_;
  std::condition_variable_any told_;
  std::optional<Exchange> exchange_;
};

}  // namespace warptune
