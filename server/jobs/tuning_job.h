#pragma once

#include <memory>
#include <string>

#include "db/store.h"
#include "server/jobs/job_queue.h"
#include "server/lookup/lookup.h"
#include "tuner/measure/tune.h"

namespace warptune {

// One request to tune, between the database and the tuner: history goes in, and facts come out.
class TuningJob {
 public:
  // Throws InvalidInput, so that a bad request is refused before it is queued.
  TuningJob(Problem problem, const v1::TuneRequest& request);
  TuningJob(const TuningJob&) = delete;

  // Equal for requests that would do the same work.
  std::string Key() const;

  v1::Job Describe() const;

  v1::Result Run(Store& store, Lookups& lookups, CompilePool& pool, const JobQueue::Report& report,
                 const std::stop_token& stop);

 private:
  Hints GatherHints(Store& store, const BinaryCache& cache) const;

  Problem problem_;
  Space space_;
  std::shared_ptr<const Domain> domain_;
  v1::TuneRequest request_;
};

}  // namespace warptune
