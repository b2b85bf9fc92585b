#include "server/service.h"

#include "server/lookup.h"
#include "server/standings.h"
#include "server/tuning_job.h"

namespace warptune {

void Service::WarmUp() {
  store_.Open();
  workshop_.host.Devices();
}

void Service::Shutdown() {
  stopping_.request_stop();
  jobs_.Shutdown();
}

Problem Service::Resolve(const v1::Query& query) {
  std::shared_ptr<const Template> source = catalog_.Get(query.template_name());
  return {std::move(source), query, workshop_.host.Find(query.device())};
}

v1::LookupResponse Service::Lookup(const v1::LookupRequest& request) {
  const Problem problem = Resolve(request.query());
  const Space space(problem);
  const Choice choice = Choose(space, store_);
  Planned planned = PlanPoint(space, choice.point);
  RememberRecipe(std::move(planned.recipe));

  v1::LookupResponse response;
  response.set_match(choice.match);
  response.set_verified(choice.verified);
  response.set_time_us(choice.time_us);
  *response.mutable_candidate() = space.ToCandidate(choice.point);
  *response.mutable_plan() = std::move(planned.plan);
  *response.mutable_context() = problem.context();
  return response;
}

void Service::RememberRecipe(Recipe recipe) {
  constexpr size_t kMaxRecipes = 4096;
  const std::lock_guard lock(recipes_mutex_);
  if (recipes_.contains(recipe.key)) return;
  recipe_order_.push_back(recipe.key);
  recipes_[recipe_order_.back()] = std::move(recipe);
  if (recipes_.size() > kMaxRecipes) {
    recipes_.erase(recipe_order_.front());
    recipe_order_.pop_front();
  }
}

v1::GetBinaryResponse Service::GetBinary(const v1::GetBinaryRequest& request) {
  const std::string& key = request.build_key();
  v1::GetBinaryResponse response;
  if (const auto cached = workshop_.cache.Get(key)) {
    response.set_binary(cached->code());
    return response;
  }
  std::optional<Recipe> recipe;
  if (const std::lock_guard lock(recipes_mutex_); recipes_.contains(key)) recipe = recipes_[key];
  if (!recipe) throw NotFound("unknown build key '{}'; look the kernel up again", key);

  const Build build = workshop_.pool.Get(std::move(*recipe), stopping_.get_token());
  if (build.failure) throw Failed("the kernel does not compile: {}", build.failure->message());
  response.set_binary(build.binary.code());
  return response;
}

void Service::Tune(const v1::TuneRequest& request, const JobObserver& observer) {
  const auto job = std::make_shared<TuningJob>(Resolve(request.query()), request);
  const auto work = [this, job](const JobQueue::Report& report, const std::stop_token& stop) {
    return job->Run(store_, workshop_.pool, report, stop);
  };
  jobs_.Run(job->Key(), job->Describe(), work, observer);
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
  for (v1::Device& device : workshop_.host.Devices()) *response.add_devices() = std::move(device);
  return response;
}

v1::ListTemplatesResponse Service::ListTemplates(const v1::ListTemplatesRequest& /*request*/) {
  v1::ListTemplatesResponse response;
  for (const std::string& name : BuiltinTemplateNames()) {
    const std::shared_ptr<const Template> source = catalog_.Get(name);
    v1::TemplateSummary& summary = *response.add_templates();
    summary.set_name(source->name);
    summary.set_description(source->description);
    summary.mutable_shape()->Add(source->shape.begin(), source->shape.end());
    summary.mutable_dtypes()->Add(source->dtypes.begin(), source->dtypes.end());
    for (const OptionSpec& option : source->options) summary.add_options(option.name);
    for (const Kernel& kernel : source->kernels) summary.add_kernels(kernel.name);
  }
  return response;
}

v1::ListResultsResponse Service::ListResults(const v1::ListResultsRequest& request) {
  v1::ListResultsResponse response;
  for (const auto& [key, context] : store_.Contexts(request.template_name())) {
    const Standings standings(store_.Facts(key, FactKind::kRace | FactKind::kQuarantine));
    if (const v1::Race* race = standings.Deciding([](const v1::Candidate&) { return true; })) {
      *response.add_results() = ResultOf(context, *race);
    }
  }
  return response;
}

}  // namespace warptune
