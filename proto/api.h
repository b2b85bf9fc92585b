#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "warptune/v1/service.pb.h"

namespace warptune {

// X(name) for each method that takes nameRequest and returns nameResponse: those that a snapshot
// lacks, those that never wait for tuning, and all.
// clang-format off
#define WARPTUNE_LIVE_METHODS(X) \
  X(ListJobs) X(CancelJob) X(ListTemplates) X(ListResults) X(ListMisses) X(Explain) X(Tell)
#define WARPTUNE_PROMPT_METHODS(X) X(Describe) X(GetBinary) X(ListDevices) WARPTUNE_LIVE_METHODS(X)
#define WARPTUNE_UNARY_METHODS(X) X(Lookup) X(LookupBatch) WARPTUNE_PROMPT_METHODS(X)
// clang-format on

// The methods that a client may send again when no answer has come, though the first may have
// arrived. CancelJob is not one: the next daemon may have given the id to another job.
inline constexpr std::string_view kRepeatableMethods[] = {
    "Lookup", "LookupBatch", "Explain",     "Describe",      "GetBinary",   "Tune",
    "Watch",  "ListJobs",    "ListDevices", "ListTemplates", "ListResults", "ListMisses",
};

// The part of the warptune.v1 service that serves kernels, which a snapshot has too. Thread-safe.
// Errors are thrown.
class Source {
 public:
  virtual ~Source() = default;

  virtual std::string name() const { return "the service"; }  // for messages

  virtual v1::LookupResponse Lookup(const v1::LookupRequest& request) = 0;
  virtual v1::DescribeResponse Describe(const v1::DescribeRequest& request) = 0;
  virtual v1::GetBinaryResponse GetBinary(const v1::GetBinaryRequest& request) = 0;
  virtual v1::ListDevicesResponse ListDevices(const v1::ListDevicesRequest& request) = 0;

  // The last three, without the messages around their arguments and results.

  v1::Signature Describe(const v1::Query& query) {
    v1::DescribeRequest request;
    *request.mutable_query() = query;
    return Describe(request).signature();
  }

  std::string Binary(const std::string& build_key) {
    v1::GetBinaryRequest request;
    request.set_build_key(build_key);
    return GetBinary(request).binary();
  }

  std::vector<v1::Device> Devices() {
    const v1::ListDevicesResponse listed = ListDevices({});
    return {listed.devices().begin(), listed.devices().end()};
  }
};

// The whole service. `Service` implements it in this process, and `client::Daemon` over gRPC.
class Api : public Source {
 public:
  // Gets the job's state when it changes, at least a few times a second, and when it has ended.
  // Returning false hangs up.
  using JobObserver = std::function<bool(const v1::Job&)>;

  // Gets each event, and a heartbeat every second. Returning false hangs up.
  using Watcher = std::function<bool(const v1::WatchEvent&)>;

#define X(name) virtual v1::name##Response name(const v1::name##Request& request) = 0;
  X(LookupBatch)
  WARPTUNE_LIVE_METHODS(X)
#undef X

  // Returns only if the job ends with a result.
  virtual void Tune(const v1::TuneRequest& request, const JobObserver& observer) = 0;

  // Returns when the watcher hangs up.
  virtual void Watch(const v1::WatchRequest& request, const Watcher& watcher) = 0;
};

}  // namespace warptune
