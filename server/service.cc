#include "server/service.h"

#include "base/clock.h"
#include "base/named_lock.h"
#include "base/text.h"
#include "runtime/ranking.h"
#include "runtime/search_extent.h"
#include "server/jobs/tuning_job.h"
#include "server/latest_trials.h"
#include "server/lookup/buckets.h"
#include "server/read_standings.h"
#include "server/signature.h"

namespace warptune {
namespace {

Error OnlyItsProgram(const v1::Query& query) {
  return InvalidInput("{} is a function, so only its own program can run or tune it",
                      Printable(query.template_name(), 200));
}

}  // namespace

std::optional<v1::Query> Service::OfNamedFunction(const v1::Query& query) const {
  const std::string& name = query.template_name();
  if (query.has_function() || name.starts_with('/') || catalog_.IsInstalled(name)) {
    return std::nullopt;
  }
  return functions_.Complete(query);
}

Service::~Service() {
  try {
    if (!fitting_.joinable()) models_.RefitQuickly();
  } catch (const std::exception&) {
    return;  // The next process will meet the same trouble, where it can be reported.
  }
}

void Service::WarmUp() {
  store_.Open();
  build_system_.host.Devices();
}

void Service::StartBackground(BackgroundOptions options) {
  counts_misses_ = options.misses != MissPolicy::kOff;
  if (!counts_misses_) return;
  background_ = std::make_unique<Background>(
      Background::Parts{store_, build_system_.pool, lookups_, misses_, backlog_, jobs_},
      std::move(options));
}

void Service::Shutdown() {
  stopping_.request_stop();
  fitting_.request_stop();
  jobs_.Shutdown();
  background_.reset();
}

v1::LookupResponse Service::Lookup(const v1::LookupRequest& request) {
  return AnswerTo(request, [] { return true; })->WithPlan();
}

std::shared_ptr<const Answer> Service::AnswerTo(const v1::LookupRequest& request,
                                                const Presence& present) {
  if (std::optional<v1::Query> whole = OfNamedFunction(request.query())) {
    v1::LookupRequest again = request;
    *again.mutable_query() = *std::move(whole);
    again.set_uncounted(true);
    return AnswerTo(again, present);
  }
  if (request.query().has_function() && (request.wait() || request.prove())) {
    throw OnlyItsProgram(request.query());
  }
  const Terms terms{.at_best = request.at_best(),
                    .allow_provisional = request.allow_provisional() && !request.wait() &&
                                         Admits(request.at_best(), v1::LookupResponse::DEFAULT),
                    .held = &request.held()};
  std::shared_ptr<const Answer> answer = lookups_.Find(request.query(), terms);
  if (request.wait() && !answer->exact()) {
    v1::TuneRequest tuning;
    *tuning.mutable_query() = request.query();
    tuning.mutable_query()->clear_scalars();
    Tune(tuning, [&](const v1::Job&) { return present(); });
    answer = lookups_.Find(request.query(), terms);
  }
  if (request.prove() && !answer->has_evidence()) {
    answer = prover_.Prove(request.query(), terms, stopping_.get_token());
  }
  if (request.prove()) lookups_.NoteServed(*answer);
  const Answer& best = answer->preferred ? *answer->preferred : *answer;
  const bool missed = !best.exact() || IsUnfinished(best.response.search());
  if (missed && counts_misses_ && !request.uncounted()) misses_.Count(best);
  backlog_.Note(best);
  return answer;
}

v1::LookupBatchResponse Service::LookupBatch(const v1::LookupBatchRequest& request) {
  return LookupBatch(request, [] { return true; });
}

v1::LookupBatchResponse Service::LookupBatch(const v1::LookupBatchRequest& request,
                                             const Presence& present) {
  constexpr int kMaxRequests = 1000;
  if (request.requests_size() > kMaxRequests) {
    throw InvalidInput("a batch holds at most {} lookups, not {}", kMaxRequests,
                       request.requests_size());
  }
  v1::LookupBatchResponse response;
  for (const v1::LookupRequest& each : request.requests()) {
    v1::LookupBatchResponse::Answer& answer = *response.add_answers();
    try {
      *answer.mutable_response() = AnswerTo(each, present)->WithPlan();
    } catch (const Error& error) {
      if (!present()) throw;  // or else each of the rest would start a job
      answer.set_error(Printable(error.what()));
    }
  }
  return response;
}

v1::ExplainResponse Service::Explain(const v1::ExplainRequest& request) {
  return lookups_.Explain(OfNamedFunction(request.query()).value_or(request.query()));
}

v1::DescribeResponse Service::Describe(const v1::DescribeRequest& request) {
  const v1::Query& query = request.query();
  if (query.has_function()) throw OnlyItsProgram(query);
  v1::DescribeResponse response;
  *response.mutable_signature() = SignatureOf(*catalog_.Get(query.template_name()), query,
                                              build_system_.host.Find(query.device()));
  return response;
}

void Service::Watch(const v1::WatchRequest& request, const Watcher& watcher) {
  // Other processes write to the database too, so it has to be polled.
  constexpr auto kPollInterval = std::chrono::milliseconds(100);
  constexpr double kHeartbeatS = 1;
  ChangeFeed& changes = lookups_.changes();
  ChangeFeed::Serial serial = 0;
  for (Stopwatch silence;; SleepFor(kPollInterval, stopping_.get_token())) {
    changes.Refresh();
    const v1::WatchEvent event = changes.Read(serial, request.template_name());
    if (event.ByteSizeLong() == 0 && silence.elapsed_s() < kHeartbeatS) continue;
    if (!watcher(event)) return;
    silence = {};
  }
}

v1::ListMissesResponse Service::ListMisses(const v1::ListMissesRequest& request) {
  misses_.Flush();
  std::vector<v1::Miss> misses = OpenMisses(request.template_name(), store_, catalog_);
  if (request.one_per_bucket()) misses = OnePerBucket(misses, store_, catalog_);
  v1::ListMissesResponse response;
  for (v1::Miss& miss : misses) *response.add_misses() = std::move(miss);
  return response;
}

v1::GetBinaryResponse Service::GetBinary(const v1::GetBinaryRequest& request) {
  const std::string& key = request.build_key();
  v1::GetBinaryResponse response;
  if (const auto cached = build_system_.cache.Get(key)) {
    response.set_binary(cached->code());
    return response;
  }
  const std::shared_ptr<const Recipe> recipe = lookups_.RecipeOf(key);
  if (!recipe) throw NotFound("unknown build key '{}'; look the kernel up again", key);

  const Build build = build_system_.pool.Get(*recipe, stopping_.get_token());
  if (build.failure) throw Failed("the kernel does not compile: {}", build.failure->message());
  response.set_binary(build.binary.code());
  return response;
}

void Service::Tune(const v1::TuneRequest& request, const JobObserver& observer) {
  if (OfNamedFunction(request.query())) throw OnlyItsProgram(request.query());
  const auto job = std::make_shared<TuningJob>(lookups_.Resolve(request.query()), request);
  if (request.query().has_function()) functions_.Remember(request.query());
  if (std::optional<v1::Result> result = job->Settled(store_)) {
    v1::Job done = job->Describe();
    done.set_state(v1::Job::DONE);
    *done.mutable_result() = *std::move(result);
    observer(done);
    return;
  }

  const auto mailbox = std::make_shared<Mailbox>(asks_);
  const auto work = [this, job, mailbox, shares = request.only_if_needed()](
                        const JobQueue::Report& report, const std::stop_token& stop) {
    v1::Progress latest;
    const auto show = [&](const v1::Progress& progress) { report(latest = progress); };
    const auto ask = [&](v1::Ask asked, double timeout_s) {
      return mailbox->Ask(std::move(asked), timeout_s, [&] { report(latest); }, stop);
    };
    // Of callers that meet a problem at once, on any of the home's devices, one searches.
    std::optional<NamedLock> turn;
    if (shares) {
      turn.emplace(locks_, "search " + ContextKey(job->Describe().context()));
      while (!turn->TryLock()) SleepFor(std::chrono::milliseconds(50), stop);
      if (std::optional<v1::Result> result = job->Settled(store_)) return *std::move(result);
    }
    return job->Run(store_, lookups_, build_system_.pool, show, stop, ask);
  };
  const auto observe = [&](v1::Job state) {
    if (std::optional<v1::Ask> ask = mailbox->TakeAsk()) *state.mutable_ask() = *std::move(ask);
    const bool present = observer(state);
    if (!present && !state.has_ask()) mailbox->NoteHangUp();
    return present;
  };
  jobs_.Run(job->needs_caller() ? "" : job->Key(), job->Describe(), work, observe);
}

v1::TellResponse Service::Tell(const v1::TellRequest& request) {
  asks_.Tell(request);
  return {};
}

v1::ListJobsResponse Service::ListJobs(const v1::ListJobsRequest& /*request*/) {
  v1::ListJobsResponse response;
  for (v1::Job& job : jobs_.List()) *response.add_jobs() = std::move(job);
  return response;
}

v1::CancelJobResponse Service::CancelJob(const v1::CancelJobRequest& request) {
  v1::CancelJobResponse response;
  response.set_cancelled(jobs_.Cancel(request.id()));
  return response;
}

v1::ListDevicesResponse Service::ListDevices(const v1::ListDevicesRequest& /*request*/) {
  v1::ListDevicesResponse response;
  for (v1::Device& device : build_system_.host.Devices())
    *response.add_devices() = std::move(device);
  return response;
}

v1::ListTemplatesResponse Service::ListTemplates(const v1::ListTemplatesRequest& request) {
  const std::string& path = request.template_path();
  v1::ListTemplatesResponse response;
  for (const std::string& name : path.empty() ? catalog_.Names() : std::vector{path}) {
    const std::shared_ptr<const Template> source = catalog_.Get(name);
    v1::TemplateSummary& summary = *response.add_templates();
    summary.set_name(source->name);
    summary.set_description(source->description);
    summary.mutable_shape()->Add(source->shape.begin(), source->shape.end());
    summary.mutable_dtypes()->Add(source->dtypes.begin(), source->dtypes.end());
    for (const OptionSpec& option : source->options) summary.add_options(option.name);
    for (const Kernel& kernel : source->kernels) {
      summary.add_kernels(kernel.name);
      (*summary.mutable_kernel_keys())[kernel.name] = kernel.key;
    }
  }
  return response;
}

v1::ListResultsResponse Service::ListResults(const v1::ListResultsRequest& request) {
  v1::ListResultsResponse response;
  for (const auto& [key, context] : store_.Contexts(request.template_name())) {
    std::optional<v1::Result> result = ReadStandings(store_, key, context)->StoredResult(context);
    if (request.list_trials() && !context.has_imported()) {
      for (v1::Trial& trial : LatestTrials(key, store_)) {
        if (!result) *result.emplace().mutable_context() = context;
        *result->add_trials() = std::move(trial);
      }
    }
    if (result) *response.add_results() = *std::move(result);
  }
  return response;
}

}  // namespace warptune
