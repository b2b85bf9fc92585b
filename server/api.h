#pragma once

#include <functional>

#include "warptune/v1/service.pb.h"

namespace warptune {

// X(name) for each method that takes nameRequest and returns nameResponse: those that never wait
// for tuning, and all.
// clang-format off
#define WARPTUNE_PROMPT_METHODS(X)                                                  \
  X(Describe) X(GetBinary) X(ListJobs) X(CancelJob) X(ListDevices) X(ListTemplates) \
  X(ListResults) X(ListMisses) X(Explain)
#define WARPTUNE_UNARY_METHODS(X) X(Lookup) X(LookupBatch) WARPTUNE_PROMPT_METHODS(X)
// clang-format on

// The warptune.v1 service as C++ sees it, in this process or through a daemon. Errors are thrown.
class Api {
 public:
  // Gets the job's state when it changes, at least a few times a second, and when it has ended.
  // Returning false hangs up.
  using JobObserver = std::function<bool(const v1::Job&)>;

  // Gets each event, and a heartbeat every second. Returning false hangs up.
  using Watcher = std::function<bool(const v1::WatchEvent&)>;

  virtual ~Api() = default;

#define X(name) virtual v1::name##Response name(const v1::name##Request& request) = 0;
  WARPTUNE_UNARY_METHODS(X)
#undef X

  // Returns only if the job ends with a result.
  virtual void Tune(const v1::TuneRequest& request, const JobObserver& observer) = 0;

  // Returns when the watcher hangs up.
  virtual void Watch(const v1::WatchRequest& request, const Watcher& watcher) = 0;
};

}  // namespace warptune
