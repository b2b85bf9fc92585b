#include "server/jobs/tuning_job.h"

#include <cmath>

#include "base/digest.h"
#include "runtime/backend.h"
#include "server/jobs/priors.h"
#include "server/lookup/furthest_search.h"
#include "server/lookup/policy.h"
#include "server/lookup/prover.h"
#include "server/standings.h"
#include "tuner/manifest/kernel_parts.h"
#include "tuner/measure/worker_runner.h"
#include "tuner/search/resources.h"

namespace warptune {
namespace {

// The race that decided the problem on this device most lately, with any toolchain or source.
std::optional<v1::Race> LatestRace(const v1::Context& here, Store& store, Lookups& lookups) {
  std::optional<v1::Race> race;
  v1::Result latest;
  for (const v1::Context& there : lookups.WithEachToolchain(here)) {
    const Standings theirs(store.Facts(ContextKey(there), FactKind::kRace | FactKind::kQuarantine));
    std::optional<v1::Result> result = theirs.StoredResult(there);
    if (!result || (race && !IsLater(*result, latest))) continue;
    latest = *std::move(result);
    race = *theirs.Deciding();
  }
  return race;
}

void AddPastContenders(History& history, const Problem& problem, Store& store, Lookups& lookups) {
  const auto race = history.race ? history.race : LatestRace(problem.context(), store, lookups);
  if (!race) return;
  // The search that found them stands for this toolchain and source too.
  if (!history.race) history.search = SearchBehind(*race);
  for (const v1::Race::Entrant& entrant : race->entrants()) {
    history.past_contenders.push_back(Renewed(problem.source(), entrant.candidate()));
  }
}

// A job that knew everything has built nothing, so this asks the pool, which mostly has it cached.
void AddWarnings(const Space& space, CompilePool& pool, v1::Result& result,
                 const std::stop_token& stop) {
  if (BackendOf(space.problem().device()).compiler != Backend::Compiler::kNvrtc) return;
  const Build build =
      pool.Get(PlanPoint(space, space.Find(result.candidate()).value()).recipe, stop);
  for (const auto& warning : PerformanceWarning::Reported(build.binary.log())) {
    result.add_warnings(warning.text);
  }
}

}  // namespace

TuningJob::TuningJob(Problem problem, const v1::TuneRequest& request)
    : problem_(std::move(problem)),
      space_(problem_),
      domain_(space_.ToDomain()),
      request_(WithDefaults(request, space_)) {
  ParseStrategy(request_.strategy(), *domain_);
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

Hints TuningJob::GatherHints(Store& store, const BinaryCache& cache) const {
  Hints hints;
  if (ParseStrategy(request_.strategy(), *domain_) != StrategyKind::kAuto) return hints;
  if (BackendOf(problem_.device()).is_host) hints.preference = ValuePreference::kMiddleValues;
  if (!request_.no_priors()) hints.priors = RecallPriors(space_, store);
  // A repeatable search cannot depend on what happens to be in the cache.
  if (request_.has_seed()) return hints;
  hints.is_compiled = [this, &cache, known = std::map<Point, bool>()](const Point& point) mutable {
    const auto [entry, fresh] = known.try_emplace(point);
    if (fresh) entry->second = IsCompiled(space_, point, cache);
    return entry->second;
  };
  return hints;
}

v1::Result TuningJob::Run(Store& store, Lookups& lookups, CompilePool& pool,
                          const JobQueue::Report& report, const std::stop_token& stop) {
  const v1::Context& context = problem_.context();
  const std::string key = ContextKey(context);
  const Template& source = problem_.source();
  const double flops = problem_.Flops();
  const double bytes = problem_.Bytes();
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
    history.search = FurthestSearch(standings.races(), &source, context);
    if (request_.rerace()) AddPastContenders(history, problem_, store, lookups);
    return history;
  };
  const auto record = [&](v1::Fact fact) {
    if (fact.has_race()) {
      v1::Race& race = *fact.mutable_race();
      race.mutable_supersedes()->Add(earlier_races.begin(), earlier_races.end());
      race.mutable_search()->set_space_key(SpaceKey(source, context));
      race.set_flops(flops);
      race.set_bytes(bytes);
      const auto parts = KernelParts(source, *KernelOf(source, race.entrants(0).candidate()));
      race.mutable_winner_parts()->insert(parts.begin(), parts.end());
    }
    store.Append(key, context, std::move(fact));
  };

  Hints hints = GatherHints(store, pool.cache());
  const auto show = [&, priors = hints.priors.size()](v1::Progress progress) {
    progress.set_priors(priors);
    report(progress);
  };
  const auto strategy =
      MakeStrategy(request_.strategy(), domain_, request_.seed(), std::move(hints));
  v1::Result result = ResultOf(
      context, Tune(space_, *strategy, request_, read_history, pool, {record, show}, stop));
  result.mutable_notes()->Add(source.notes.begin(), source.notes.end());
  if (auto note = Prover(store, lookups, pool).CheckNeighbours(space_, result.candidate(), stop)) {
    result.add_notes(*std::move(note));
  }
  result.set_flops(flops);  // A race from an earlier version lacks these.
  result.set_bytes(bytes);
  AddWarnings(space_, pool, result, stop);
  return result;
}

}  // namespace warptune
