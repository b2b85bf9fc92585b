#include "server/pages/report.h"

#include <map>
#include <ranges>
#include <set>

#include "base/text.h"
#include "db/tallies.h"
#include "runtime/device.h"
#include "server/pages/trial_charts.h"
#include "server/survey_json.h"
#include "tuner/build/failure.h"
#include "tuner/manifest/problem.h"

namespace warptune::pages {
namespace {

constexpr int kMostMisses = 100;
constexpr int kMostModelsShown = 100;
constexpr size_t kMostListed = 20;  // entrants, and quarantines

Json EntrantsJson(const v1::Race& race) {
  Json entrants = Json::array();
  for (const v1::Race::Entrant& each : race.entrants()) {
    if (entrants.size() == kMostListed) break;
    entrants.emplace_back(TimedJson(each.candidate(), each.timing()))["is_default"] =
        each.is_default();
  }
  return entrants;
}

Json QuarantinesJson(const std::vector<v1::Fact>& facts) {
  Json examples = Json::array();
  for (const v1::Fact& fact : facts) {
    if (examples.size() == kMostListed) break;
    Json& example = examples.emplace_back(CandidateJson(fact.quarantine().candidate()));
    example["kind"] = FailureName(fact.quarantine().failure().kind());
    example["log"] = ShownLog(fact.quarantine().failure().message());
  }
  return {{"count", facts.size()}, {"examples", examples}};
}

}  // namespace

TemplateFinder InstalledTemplates(Catalog& catalog) {
  return [&catalog](const std::string& name) -> std::shared_ptr<const Template> {
    try {
      return catalog.IsInstalled(name) ? catalog.Get(name) : nullptr;
    } catch (const Error&) {
      return nullptr;
    }
  };
}

std::string Report::Status(const std::string& template_name) {
  const LogPosition end = EndOfLog(sources_.store.database());
  v1::ListMissesRequest request;
  request.set_template_name(template_name);
  Api& counter = sources_.daemon != nullptr ? *sources_.daemon : sources_.service;
  const v1::ListMissesResponse misses = counter.ListMisses(request);
  std::map<std::pair<std::string, std::string>, std::shared_ptr<const Model>> found;
  const ModelFinder models = [&](const v1::Context& context) {
    const auto [entry, is_new] = found.try_emplace({context.template_name(), context.device_key()});
    if (is_new) entry->second = sources_.models(context);
    return entry->second;
  };
  return Serialize({{"unix_ms", NowUnixMs()},
                    {"position", fmt::format("{}.{}", end.epoch, end.last_fact)},
                    {"has_daemon", sources_.daemon != nullptr},
                    {"devices", DevicesJson()},
                    {"jobs", JobsJson(template_name)},
                    {"misses", MissesJson(misses, models)},
                    {"models", ModelsJson(template_name, misses, models)}});
}

std::string Report::Problems(const Choice& choice, const Listing& listing) {
  const Json about = {{"template", Shown(choice.template_name)},
                      {"filter", Shown(choice.filter)},
                      {"stored", listing.stored},
                      {"chosen", listing.chosen},
                      {"trials", listing.trials},
                      {"failed", listing.failed}};
  return fmt::format(R"({{"about":{},"rows":{}}})", Serialize(about), listing.rows);
}

std::string Report::Problem(const std::string& key) {
  Store& store = sources_.store;
  const std::optional<v1::Context> context = FindContext(store.database(), key);
  if (!context) throw NotFound("this home has no such problem");
  const std::shared_ptr<const Template> source = sources_.templates(context->template_name());
  const Outcome outcome(store, key, *context, source.get());
  const v1::Race race = outcome.race.value_or(v1::Race());

  Json problem = outcome.ToJson(*context, source);
  problem.update(Label(*context, source.get()).ToJson());
  problem["cache"] = Lower(v1::CacheMode_Name(context->problem().cache()));
  problem["has_template"] = source != nullptr;
  problem["race"] = EntrantsJson(race);
  problem["quarantines"] = QuarantinesJson(store.Facts(key, FactKind::kQuarantine));
  problem["trials"] = ChartTrials(ScanTrials(store.database(), key),
                                  outcome.race ? race.entrants(0).candidate() : v1::Candidate());
  if (problem["flops"].is_number() || problem["bytes"].is_number()) {
    problem["roof"] = RoofJson(*context);
  }
  return Serialize(problem);
}

Json Report::LabelJson(const v1::Context& context) const {
  return Label(context, sources_.templates(context.template_name()).get()).ToJson();
}

Json Report::DevicesJson() const {
  Json devices = Json::array();
  const v1::ListDevicesResponse found = sources_.service.ListDevices({});
  for (const v1::Device& device : found.devices()) {
    const std::optional<Survey> survey =
        sources_.ceilings.Find(DeviceKey(device), device.toolchain());
    devices.push_back({{"id", device.id()},
                       {"name", Shown(device.name())},
                       {"key", DeviceKey(device)},
                       {"units", device.units()},
                       {"memory_bytes", device.memory_bytes()},
                       {"toolchain", Shown(device.toolchain())},
                       {"emulated", device.emulated()},
                       {"survey", survey ? Json(*survey) : Json()}});
  }
  return devices;
}

Json Report::JobsJson(const std::string& template_name) const {
  Json jobs = Json::array();
  if (sources_.daemon == nullptr) return jobs;
  const v1::ListJobsResponse found = sources_.daemon->ListJobs({});
  for (const v1::Job& job : found.jobs()) {
    if (!template_name.empty() && job.context().template_name() != template_name) continue;
    const v1::Progress& progress = job.progress();
    int64_t failed = 0;
    for (const auto& [kind, count] : progress.failures()) failed += count;
    jobs.emplace_back(LabelJson(job.context()))
        .update({{"key", ContextKey(job.context())},
                 {"id", job.id()},
                 {"state", Lower(v1::Job::State_Name(job.state()))},
                 {"background", job.background()},
                 {"device_id", job.device()},
                 {"phase", progress.phase()},
                 {"trials", progress.evaluated() + progress.reused()},
                 {"failed", failed},
                 {"best_us", Quantity(progress.best_us())},
                 {"elapsed_s", Quantity(progress.elapsed_s())},
                 {"remaining_s", Quantity(progress.remaining_s())},
                 {"error", ShownLog(job.error())}});
  }
  return jobs;
}

Json Report::MissesJson(const v1::ListMissesResponse& misses, const ModelFinder& models) const {
  Json rows = Json::array();
  for (const auto& [miss, gain, saving_us] : ValueMisses(misses, models, sources_.templates)) {
    if (rows.size() == kMostMisses) break;
    rows.emplace_back(LabelJson(miss->context()))
        .update({{"count", miss->count()},
                 {"gain", Quantity(gain)},
                 {"saving_us", Quantity(saving_us.value_or(0))}});
  }
  return {{"count", misses.misses_size()}, {"rows", rows}};
}

// Those for this host's devices, and for the devices that have missed.
Json Report::ModelsJson(const std::string& template_name, const v1::ListMissesResponse& misses,
                        const ModelFinder& models) const {
  std::set<std::pair<std::string, std::string>> subjects;
  const v1::ListDevicesResponse found = sources_.service.ListDevices({});
  for (const std::string& name : TemplateNames(sources_.store.database())) {
    if (name.empty() || (!template_name.empty() && name != template_name)) continue;
    for (const v1::Device& device : found.devices()) subjects.emplace(name, DeviceKey(device));
  }
  for (const v1::Miss& miss : misses.misses()) {
    subjects.emplace(miss.context().template_name(), miss.context().device_key());
  }
  Json rows = Json::array();
  for (const auto& [name, device_key] : subjects | std::views::take(kMostModelsShown)) {
    v1::Context context;
    context.set_template_name(name);
    context.set_device_key(device_key);
    const std::shared_ptr<const Model> model = models(context);
    if (!model || model->score().held_out() == 0) continue;
    const v1::ModelScore& score = model->score();
    rows.push_back({{"template", Shown(name)},
                    {"device", Shown(device_key)},
                    {"problems", score.problems()},
                    {"held_out", score.held_out()},
                    {"model_fraction", Quantity(score.model_fraction())},
                    {"nearest_fraction", Quantity(score.nearest_fraction())},
                    {"in_use", score.in_use()}});
  }
  return rows;
}

// {"survey": …}, or else {"absent": why, "measurable": whether it could be had here}.
Json Report::RoofJson(const v1::Context& context) const {
  if (IsEmulated(context)) return {{"absent", "An emulator's times are no measurements."}};
  const CeilingStore& ceilings = sources_.ceilings;
  if (const auto survey = ceilings.Find(context.device_key(), context.toolchain())) {
    return {{"survey", *survey}};
  }
  // The hardware's ceilings hold for what another compiler made, too.
  const v1::ListDevicesResponse found = sources_.service.ListDevices({});
  for (const v1::Device& device : found.devices()) {
    if (DeviceKey(device) != context.device_key()) continue;
    const auto find = [&] { return ceilings.Find(context.device_key(), device.toolchain()); };
    const std::string excuse = find() ? "" : sources_.unmeasured(device);
    if (const auto survey = find()) return {{"survey", *survey}};
    return {{"absent", "This device's ceilings are not measured yet. " + ShownLog(excuse)},
            {"measurable", true}};
  }
  return {{"absent", "This host has no such device, so its ceilings were not measured here."}};
}

}  // namespace warptune::pages
