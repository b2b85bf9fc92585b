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
  // When a winner that beat the incumbent or the default counts.
  enum class Gains {
    kAtOnce,
    kConfirmed,  // once it has held in a later race: for work that nobody watches
  };

  // Throws InvalidInput, so that a bad request is refused before it is queued. This and Run() throw
  // NotFound for a capture that is of no use, as tuner/measure/real_inputs.h says.
  TuningJob(Problem problem, const v1::TuneRequest& request, Gains gains = Gains::kAtOnce);
  TuningJob(const TuningJob&) = delete;

  // Equal for requests that would do the same work.
  std::string Key() const;

  v1::Job Describe() const;

  // Whether its caller has a part in it, so that no other can share it.
  bool needs_caller() const { return problem_.source().function || request_.has_capture(); }

  // The winner, if the request is only for a problem that needs tuning, and this one does not.
  std::optional<v1::Result> Settled(Store& store) const;

  v1::Result Run(Store& store, Lookups& lookups, CompilePool& pool, const JobQueue::Report& report,
                 const std::stop_token& stop, const AskCaller& ask = {});

 private:
  Hints GatherHints(Store& store, Models& models, const BinaryCache& cache,
                    const std::stop_token& stop) const;
  Standings::Decision Decide(const Standings& standings) const;
  void RecheckQuarantines(const Standings& standings, Store& store, CompilePool& pool,
                          const std::stop_token& stop) const;
  History HistoryOf(const Standings& standings, const std::vector<v1::Fact>& facts) const;
  void Complete(v1::Race& race) const;
  void Complete(v1::Trial& trial) const;
  void AddNotes(Store& store, Lookups& lookups, CompilePool& pool, v1::Result& result,
                const std::stop_token& stop) const;

  // Empty for generated inputs, and for a function.
  std::string inputs_key() const { return real_ ? real_->key : ""; }

  Problem problem_;
  Space space_;
  std::shared_ptr<const Domain> domain_;
  v1::TuneRequest request_;
  Gains gains_;
  std::optional<RealInputs> real_;  // of a template's caller
};

}  // namespace warptune
