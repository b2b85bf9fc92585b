#pragma once

#include <functional>

#include "warptune/v1/service.pb.h"

namespace warptune {

// The warptune.v1 service as C++ sees it, in this process or through a daemon. Errors are thrown.
class Api {
 public:
  // Gets the job's state when it changes, at least a few times a second, and when it has ended.
  // Returning false hangs up.
  using JobObserver = std::function<bool(const v1::Job&)>;

  virtual ~Api() = default;

  virtual v1::LookupResponse Lookup(const v1::LookupRequest& request) = 0;
  virtual v1::GetBinaryResponse GetBinary(const v1::GetBinaryRequest& request) = 0;

  // Returns only if the job ends with a result.
  virtual void Tune(const v1::TuneRequest& request, const JobObserver& observer) = 0;

  virtual v1::ListJobsResponse ListJobs(const v1::ListJobsRequest& request) = 0;
  virtual v1::CancelJobResponse CancelJob(const v1::CancelJobRequest& request) = 0;
  virtual v1::ListDevicesResponse ListDevices(const v1::ListDevicesRequest& request) = 0;
  virtual v1::ListTemplatesResponse ListTemplates(const v1::ListTemplatesRequest& request) = 0;
  virtual v1::ListResultsResponse ListResults(const v1::ListResultsRequest& request) = 0;
};

// X(name) for each method that takes nameRequest and returns nameResponse.
#define WARPTUNE_UNARY_METHODS(X) \
  X(Lookup) X(GetBinary) X(ListJobs) X(CancelJob) X(ListDevices) X(ListTemplates) X(ListResults)

}  // namespace warptune
