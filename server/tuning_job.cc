#include "server/tuning_job.h"

#include "base/digest.h"
#include "server/standings.h"
#include "tuner/measure/rig.h"

namespace warptune {

TuningJob::TuningJob(Problem problem, const v1::TuneRequest& request)
    : problem_(std::move(problem)),
      space_(problem_),
      request_(WithDefaults(request, problem_.device())),
      strategy_(MakeStrategy(request_.strategy(), space_, request_.seed())) {
  request_.clear_query();
  Validate(space_);
}

std::string TuningJob::Key() const {
  KeyBuilder key;
  key.Add("context", ContextKey(problem_.context())).Add("device", problem_.device().id());
  for (const KernelSpace& kernel : space_.kernels()) {
    key.Add("kernel", kernel.kernel().key);
    for (const Value::List& values : kernel.values()) key.Add("values", Value(values).Repr());
    for (const Formula& constraint : kernel.kernel().constraints) key.Add("if", constraint.text);
  }
  return key.Add("request", request_.SerializeAsString()).Finish();
}

v1::Job TuningJob::Describe() const {
  v1::Job job;
  *job.mutable_context() = problem_.context();
  job.set_device(problem_.device().id());
  return job;
}

v1::Result TuningJob::Run(Store& store, CompilePool& pool, const JobQueue::Report& report,
                          const std::stop_token& stop) {
  const v1::Context& context = problem_.context();
  const std::string key = ContextKey(context);
  std::vector<v1::FactId> earlier_races;

  const auto read_history = [&] {
    using enum FactKind;
    const std::vector<v1::Fact> facts = store.Facts(key, kTiming | kFailure | kRace | kQuarantine);
    History history;
    for (const v1::Fact& fact : facts) {
      if (fact.has_trial()) history.trials.push_back(fact.trial());
      if (fact.has_quarantine()) history.quarantines.push_back(fact.quarantine());
    }
    const Standings standings(facts);
    const v1::Race* deciding =
        standings.Deciding([&](const auto& winner) { return space_.Find(winner).has_value(); });
    if (deciding != nullptr) history.race = *deciding;
    earlier_races = standings.Heads();
    return history;
  };
  const auto record = [&](v1::Fact fact) {
    if (fact.has_race()) {
      fact.mutable_race()->mutable_supersedes()->Add(earlier_races.begin(), earlier_races.end());
    }
    store.Append(key, context, std::move(fact));
  };

  v1::Result result = ResultOf(
      context, Tune(space_, *strategy_, request_, read_history, pool, {record, report}, stop));
  const Template& source = problem_.source();
  if (source.flops) result.set_flops(source.flops->EvaluateFloat(problem_.scope()));
  if (source.bytes) result.set_bytes(source.bytes->EvaluateFloat(problem_.scope()));
  return result;
}

}  // namespace warptune
