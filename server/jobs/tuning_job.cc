#include "server/jobs/tuning_job.h"

#include <cmath>

#include "base/digest.h"
#include "runtime/backend.h"
#include "runtime/search_extent.h"
#include "server/background/recheck.h"
#include "server/jobs/priors.h"
#include "server/jobs/race_record.h"
#include "server/jobs/rematch.h"
#include "server/lookup/furthest_search.h"
#include "server/lookup/policy.h"
#include "server/lookup/prover.h"
#include "server/predicted_space.h"
#include "server/read_standings.h"
#include "tuner/build/failure.h"
#include "tuner/measure/majority.h"
#include "tuner/measure/worker_runner.h"
#include "tuner/predict/fit.h"
#include "tuner/search/launches.h"
#include "tuner/search/resources.h"

namespace warptune {
namespace {

// The race that decided the problem on this device most lately, with any toolchain or source.
std::optional<v1::Race> LatestRace(const v1::Context& here, Store& store, Lookups& lookups) {
  std::optional<v1::Race> race;
  v1::Result latest;
  for (const v1::Context& there : lookups.WithEachToolchain(here)) {
    const auto theirs = ReadStandings(store, ContextKey(there), there);
    std::optional<v1::Result> result = theirs->StoredResult(there);
    if (!result || result->informed_by_revoked() || (race && !IsLater(*result, latest))) continue;
    latest = *std::move(result);
    race = *theirs->Deciding();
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

// The entrant that the race's winner gained over: the incumbent, or else the default. Null if the
// winner is that one, or neither ran.
const v1::Race::Entrant* Overtaken(const v1::Race& race, const v1::Race* last) {
  const v1::Race::Entrant* holder = last ? FindEntrant(race, WinnerOf(*last)) : nullptr;
  const auto usual = std::ranges::find_if(race.entrants(), &v1::Race::Entrant::is_default);
  if (holder == nullptr && usual != race.entrants().end()) holder = &*usual;
  return holder == &race.entrants(0) ? nullptr : holder;
}

// A candidate's time depends on the inputs. But one that is wrong on any inputs is wrong, unless
// the answers for those have since been corrected.
bool HoldsOn(const std::string& inputs_key, const v1::Trial& trial) {
  if (IsDissent(trial.failure()) && DiffersOnlyInAnswers(inputs_key, trial.inputs_key()))
    return false;
  return trial.inputs_key() == inputs_key ||
         (trial.has_failure() && trial.failure().kind() != v1::Failure::TIMEOUT);
}

// The last outcome of each of a space's points, in the order in which they were first tried.
class TrialList {
 public:
  explicit TrialList(const Space& space) : space_(space) {}

  void Add(const v1::Trial& trial) {
    const std::optional<Point> point = space_.Find(trial.candidate());
    if (!point) return;
    const auto [place, is_new] = places_.try_emplace(*point, trials_.size());
    (is_new ? trials_.emplace_back() : trials_[place->second]) = trial;
  }

  void Add(const v1::Quarantine& quarantine) {
    v1::Trial trial;
    *trial.mutable_candidate() = quarantine.candidate();
    *trial.mutable_failure() = quarantine.failure();
    Add(trial);
  }

  void Add(const History& history, bool with_trials) {
    if (with_trials) {
      for (const v1::Trial& trial : history.trials) Add(trial);
    }
    for (const v1::Quarantine& quarantine : history.quarantines) Add(quarantine);
  }

  const std::vector<v1::Trial>& trials() const { return trials_; }

 private:
  const Space& space_;
  std::map<Point, size_t> places_;
  std::vector<v1::Trial> trials_;
};

// Without a daemon, nothing else would. If the candidate fails, that is stored, and tuning goes on.
void RaceSetAsideClaim(const Problem& problem, const std::optional<PendingCheck>& check,
                       Store& store, CompilePool& pool, const std::stop_token& stop) try {
  if (check && check->kind == PendingCheck::kSetAside) Recheck(problem, *check, store, pool, stop);
} catch (const Error& error) {
  if (error.code() != Error::Code::kFailed) throw;
}

// What a caller has built for other problems is likely to be in a cache of its own.
std::function<bool(const Point&)> IsAmong(const std::vector<Prior>& priors) {
  std::set<Point> points;
  for (const Prior& prior : priors) {
    for (const Observation& seen : prior) points.insert(seen.point);
  }
  return [points = std::move(points)](const Point& point) { return points.contains(point); };
}

// A kernel that the model has never seen may hold the best, however well its choices do elsewhere.
std::optional<Advice> AdviceOn(const Space& space, std::shared_ptr<const Model> model) {
  const bool knows_all = std::ranges::all_of(
      space.kernels(), [&](const KernelSpace& each) { return model->HasSeen(each.kernel().name); });
  std::optional<Advice> advice =
      Advise(std::move(model), PredictedSpaceOf(space, space.Default(), /*whole_if_small=*/true));
  if (advice && !knows_all) advice->sure = false;
  return advice;
}

std::optional<v1::Failure> CrashIn(const TrackRecord& record) {
  for (const auto& [shape, failure] : record.wrong) {
    if (failure.kind() != v1::Failure::CRASH) continue;
    const std::string sizes = FormatSizes({shape.begin(), shape.end()});
    return MakeFailure(failure.kind(), "it was not run, since it crashed at " + sizes);
  }
  return std::nullopt;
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

TuningJob::TuningJob(Problem problem, const v1::TuneRequest& request, Gains gains)
    : problem_(std::move(problem)),
      space_(problem_),
      domain_(space_.ToDomain()),
      request_(WithDefaults(request, space_)),
      gains_(gains) {
  ParseStrategy(request_.strategy(), *domain_);
  request_.clear_query();
  if (problem_.source().function) return;
  if (request_.has_capture()) real_.emplace(problem_, request_.capture());
  Validate(space_, real_.has_value());
}

std::string TuningJob::Key() const {
  KeyBuilder key;
  key.Add("context", ContextKey(problem_.context())).Add("device", problem_.device().id());
  for (const KernelSpace& kernel : space_.kernels()) {
    key.Add("kernel", kernel.kernel().key);
    for (const Value::List& values : kernel.values()) key.Add("values", Value(values).Repr());
    for (const Formula& constraint : kernel.kernel().constraints) key.Add("if", constraint.text);
    if (kernel.kernel().listed) key.Add("if", kernel.kernel().listed->rule.text);
  }
  return key.Add("request", request_.SerializeAsString()).Finish();
}

v1::Job TuningJob::Describe() const {
  v1::Job job;
  *job.mutable_context() = problem_.context();
  job.set_device(problem_.device().id());
  return job;
}

Hints TuningJob::GatherHints(Store& store, Models& models, const BinaryCache& cache,
                             const std::stop_token& stop) const {
  Hints hints;
  if (ParseStrategy(request_.strategy(), *domain_) != StrategyKind::kAuto) return hints;
  if (BackendOf(problem_.device()).is_host) hints.preference = ValuePreference::kMiddleValues;
  hints.launch_of = LaunchesIn(space_);
  hints.fits = [this](const LaunchSize& launch) { return Fits(launch, problem_.device()); };
  if (!request_.no_priors()) {
    RecallPriors(space_, store, inputs_key(), hints);
    if (auto model = models.Fresh(problem_.context(), Models::kBriefFit, stop, kFewestHeldOut)) {
      hints.advice = AdviceOn(space_, std::move(model));
    }
  }
  // A repeatable search cannot depend on what happens to be in the cache.
  if (request_.has_seed()) return hints;
  if (problem_.source().function) {
    if (request_.build_threads() > 0) hints.is_compiled = IsAmong(hints.priors);
    return hints;
  }
  hints.is_compiled = [this, &cache, known = std::map<Point, bool>()](const Point& point) mutable {
    const auto [entry, fresh] = known.try_emplace(point);
    if (fresh) entry->second = IsCompiled(space_, point, cache);
    return entry->second;
  };
  return hints;
}

Standings::Decision TuningJob::Decide(const Standings& standings) const {
  return standings.Decide([&](const auto& winner) { return space_.Find(winner).has_value(); });
}

// A request to measure again tries all that only other nodes have quarantined.
void TuningJob::RecheckQuarantines(const Standings& standings, Store& store, CompilePool& pool,
                                   const std::stop_token& stop) const {
  const std::optional<PendingCheck> pending = Decide(standings).check;
  std::set<std::string> seen;
  for (const v1::Fact& fact : standings.quarantines()) {
    const v1::Candidate& candidate = fact.quarantine().candidate();
    const bool due = pending && Identity(pending->candidate) == Identity(candidate);
    if ((due || request_.retune()) && space_.Find(candidate) &&
        !standings.QuarantinedBy(candidate).contains(standings.origin()) &&
        seen.insert(Identity(candidate)).second) {
      RecheckQuarantined(space_, candidate, standings, store, pool, stop);
    }
  }
}

History TuningJob::HistoryOf(const Standings& standings, const std::vector<v1::Fact>& facts) const {
  History history;
  if (const v1::Race* race = Decide(standings).race) history.race = *race;
  history.raced_on_other_inputs = history.race && history.race->inputs_key() != inputs_key();
  std::vector<v1::Fact> races = standings.races();
  std::erase_if(races, [&](const auto& fact) { return fact.race().inputs_key() != inputs_key(); });
  history.search = FurthestSearch(races, &problem_.source(), problem_.context());
  for (const v1::Fact& fact : standings.quarantines()) {
    history.quarantines.push_back(fact.quarantine());
  }
  // A race has to beat the incumbent, so another node's trouble with it must not keep it out.
  const auto bars_incumbent = [&](const v1::Fact& fact) {
    const v1::Candidate& candidate = fact.trial().candidate();
    return history.race && fact.trial().has_failure() && fact.id().origin() != standings.origin() &&
           Identity(candidate) == Identity(WinnerOf(*history.race)) &&
           !standings.HasMisbehaved(candidate);
  };
  for (const v1::Fact& fact : facts) {
    if (fact.has_trial() && HoldsOn(inputs_key(), fact.trial()) && standings.Believes(fact) &&
        !bars_incumbent(fact)) {
      history.trials.push_back(fact.trial());
    }
  }
  return history;
}

std::optional<v1::Result> TuningJob::Settled(Store& store) const {
  if (!request_.only_if_needed() || request_.retune() || real_) return std::nullopt;
  const v1::Context& context = problem_.context();
  const auto standings = ReadStandings(store, ContextKey(context), problem_);
  const Standings::Decision decision = Decide(*standings);
  if (decision.race == nullptr || decision.stale) return std::nullopt;
  const v1::SearchExtent search = FurthestSearch(standings->races(), &problem_.source(), context);
  const bool space_changed = search.tried() == 0;
  if (space_changed || IsUnfinished(search, request_.budget(), request_.time_s())) {
    return std::nullopt;
  }
  return ResultOf(context, *decision.race);
}

// These two add what a session does not know.
void TuningJob::Complete(v1::Race& race) const {
  race.mutable_search()->set_space_key(SpaceKey(problem_.source(), problem_.context()));
  race.set_inputs_key(inputs_key());
  if (problem_.source().standard == Standard::kNothing)
    race.set_unverified(!real_ || !real_->compared);
  // Otherwise the daemon would go on with the search by itself, on generated inputs.
  if (real_)
    race.mutable_search()->set_stage(std::max(race.search().stage(), v1::SearchExtent::USUAL));
}

void TuningJob::Complete(v1::Trial& trial) const {
  trial.set_inputs_key(inputs_key());
  const std::optional<Point> point = space_.Find(trial.candidate());
  v1::LaunchSize launch = point ? LaunchAt(space_, *point) : v1::LaunchSize();
  if (launch.blocks() > 0) *trial.mutable_launch() = std::move(launch);
}

void TuningJob::AddNotes(Store& store, Lookups& lookups, CompilePool& pool, v1::Result& result,
                         const std::stop_token& stop) const {
  const std::vector<std::string>& notes = problem_.source().notes;
  if (!BringsAnswers(request_.capture())) result.mutable_notes()->Add(notes.begin(), notes.end());
  if (real_) result.mutable_notes()->Add(real_->notes.begin(), real_->notes.end());
  if (real_ && !real_->passed_generated) return;  // Then there are no inputs for other shapes.
  if (auto note = Prover(store, lookups, pool).CheckNeighbours(space_, result.candidate(), stop)) {
    result.add_notes(*std::move(note));
  }
}

v1::Result TuningJob::Run(Store& store, Lookups& lookups, CompilePool& pool,
                          const JobQueue::Report& report, const std::stop_token& stop,
                          const AskCaller& ask) {
  const v1::Context& context = problem_.context();
  const std::string key = ContextKey(context);
  const Template& source = problem_.source();
  const double flops = problem_.Flops();
  const double bytes = problem_.Bytes();

  std::shared_ptr<const Standings> standings = ReadStandings(store, key, problem_);
  if (real_) real_->ask = ask;
  if (!source.function && !real_) {
    RecheckQuarantines(*standings, store, pool, stop);
    RaceSetAsideClaim(problem_, Decide(*standings).check, store, pool, stop);
  }
  // A revoked node's trials may have hidden the best from the last search, so it starts afresh.
  v1::TuneRequest request = request_;
  if (Decide(*standings).stale) {
    request.set_retune(true);
    request.set_rerace(false);
  }

  std::optional<RaceRecord> race_record;
  TrialList tried(space_);
  const auto read_history = [&] {
    using enum FactKind;
    standings = ReadStandings(store, key, problem_);
    const std::vector<v1::Fact> facts = store.Facts(key, kTiming | kFailure | kRace | kQuarantine);
    race_record.emplace(*standings, facts);
    History history = HistoryOf(*standings, facts);
    if (request.rerace()) AddPastContenders(history, problem_, store, lookups);
    if (request.list_trials()) tried.Add(history, !request.retune());
    return history;
  };
  const auto store_race = [&](v1::Race race) {
    Complete(race);
    race_record->Append(std::move(race), problem_, store);
  };
  std::optional<v1::Candidate> overtaken;  // by a winner that has yet to be confirmed
  const auto record = [&](v1::Fact fact) {
    if (fact.has_trial()) Complete(*fact.mutable_trial());
    if (!fact.has_race()) {
      if (request.list_trials())
        fact.has_trial() ? tried.Add(fact.trial()) : tried.Add(fact.quarantine());
      store.Append(key, context, std::move(fact));
      return;
    }
    const bool confirm = gains_ == Gains::kConfirmed && !context.emulated();
    if (const auto* holder = confirm ? Overtaken(fact.race(), Decide(*standings).race) : nullptr) {
      overtaken = holder->candidate();
    } else {
      store_race(fact.race());
    }
  };

  Hints hints = GatherHints(store, lookups.models(), pool.cache(), stop);
  v1::Progress latest;
  const auto show = [&, priors = hints.priors.size(),
                     advised = hints.advice.has_value()](const v1::Progress& progress) {
    latest = progress;
    latest.set_priors(priors);
    latest.set_advised(advised);
    report(latest);
  };
  const auto show_phase = [&](const std::string& phase) {
    latest.set_phase(phase);
    report(latest);
  };
  const FunctionCaller caller{ask, !hints.priors.empty(), hints.advice && hints.advice->sure,
                              [&](const v1::Candidate& candidate) {
                                return CrashIn(lookups.RecordOf(problem_, candidate));
                              }};
  const auto strategy = MakeStrategy(request.strategy(), domain_, request.seed(), std::move(hints));
  v1::Race race = Tune(space_, *strategy, request, read_history, pool, {record, show}, stop, caller,
                       real_ ? &*real_ : nullptr);
  if (overtaken) {
    const auto tick = [&] { show_phase("confirming"); };
    race = Rematch(space_, store, pool, tick, stop).Confirm(race, *overtaken);
    store_race(race);
    show_phase("done");
  }

  Complete(race);
  v1::Result result = ResultOf(context, race);
  result.mutable_trials()->Add(tried.trials().begin(), tried.trials().end());
  if (source.function) return result;
  AddNotes(store, lookups, pool, result, stop);
  result.set_flops(flops);  // A race from an earlier version lacks these.
  result.set_bytes(bytes);
  AddWarnings(space_, pool, result, stop);
  return result;
}

}  // namespace warptune
