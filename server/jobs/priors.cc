#include "server/jobs/priors.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/digest.h"
#include "base/text.h"

namespace warptune {
namespace {

constexpr size_t kMaxPriors = 6;
constexpr size_t kMaxContextsRead = 32;
constexpr size_t kLeastPriorTrials = 4;

// As far as another device of the same vendor, a few shapes away.
constexpr double kImportRemoteness = 6;

// The last outcome of each configuration of each kernel's newest version, leaving out the versions
// in `skipped`. Times of different versions are not to be compared.
std::vector<v1::Trial> LatestTrials(const std::string& context_key, Store& store,
                                    const std::set<std::string>& skipped = {}) {
  using enum FactKind;
  std::map<std::string, std::string> versions;  // by kernel
  std::set<std::string> seen;
  std::vector<v1::Trial> trials;
  const std::vector<v1::Fact> facts = store.Facts(context_key, kTiming | kFailure | kQuarantine);
  for (const v1::Fact& fact : std::views::reverse(facts)) {
    v1::Trial trial = fact.trial();
    if (fact.has_quarantine()) {
      *trial.mutable_candidate() = fact.quarantine().candidate();
      *trial.mutable_failure() = fact.quarantine().failure();
    }
    const v1::Candidate& candidate = trial.candidate();
    const std::string& key = candidate.kernel_key();
    if (!skipped.contains(key) && versions.emplace(candidate.kernel(), key).first->second == key &&
        seen.insert(FormatCandidate(candidate)).second) {
      trials.push_back(std::move(trial));
    }
  }
  std::ranges::reverse(trials);
  return trials;
}

// A file of another tuner's may name no kernel, so its parameters have to tell.
bool IsAbout(const v1::Context& imported, const Space& space) {
  const auto& varied = imported.imported().varied();
  return imported.template_name() == space.problem().source().name ||
         std::ranges::any_of(space.kernels(), [&](const KernelSpace& each) {
           const std::vector<std::string> names = NamesOf(each.kernel().parameters);
           return std::ranges::all_of(varied, [&](const std::string& name) {
             return std::ranges::count(names, name) > 0;
           });
         });
}

std::string TrialKey(const v1::Trial& trial) {
  return fmt::format("{} {:.6g} {}", FormatCandidate(trial.candidate()), trial.timing().median_us(),
                     trial.has_failure());
}

// Its first trial tells a recording from another of the same subject, even once it has grown.
StoredContext ContextOf(const Recording& recording) {
  const auto& [name, problem, device] = recording.subject;
  std::map<std::string, Value> first;
  std::set<std::string> varied;
  for (const v1::Trial& trial : recording.trials) {
    for (const auto& [parameter, value] : trial.candidate().config()) {
      if (first.emplace(parameter, value).first->second != Value(value)) varied.insert(parameter);
    }
  }
  v1::Context context;
  context.set_template_name(name);
  context.set_device_key(device);
  context.mutable_imported()->set_problem(problem);
  context.mutable_imported()->mutable_varied()->Add(varied.begin(), varied.end());
  KeyBuilder key;
  key.Add("imported", name).Add("problem", problem).Add("device", device);
  return {key.Add("first", TrialKey(recording.trials.front())).Finish(), context};
}

Subject SubjectOf(const v1::Context& context) {
  if (context.has_imported()) {
    return {context.template_name(), context.imported().problem(), context.device_key()};
  }
  const v1::Problem& problem = context.problem();
  const std::string text =
      fmt::format("{} {} {} {} align{}{}", FormatSizes(problem.shape()), problem.dtype(),
                  FormatSettings(problem.options()), Lower(v1::CacheMode_Name(problem.cache())),
                  problem.alignment(), problem.deterministic() ? " deterministic" : "");
  return {context.template_name(), Join(Split(text, " "), " "),
          context.device_key() + " " + context.toolchain()};
}

}  // namespace

std::vector<Prior> RecallPriors(const Space& space, Store& store) {
  const v1::Context& here = space.problem().context();
  std::multimap<double, std::string> keys;  // by remoteness; of equals, the newest first
  for (const auto& [key, context] : store.Contexts("")) {
    // An emulator's times say nothing of a device's.
    const bool related = context.has_imported() ? IsAbout(context, space)
                                                : context.template_name() == here.template_name() &&
                                                      (here.emulated() || !context.emulated());
    if (!related) continue;
    const double remoteness =
        context.has_imported() ? kImportRemoteness : Remoteness(here, context);
    keys.emplace_hint(keys.lower_bound(remoteness), remoteness, key);
  }

  // This context's trials of these very kernels are the search's own history.
  const std::string own_key = ContextKey(here);
  std::set<std::string> current;
  for (const KernelSpace& kernel : space.kernels()) current.insert(kernel.kernel().key);

  const std::vector<Legend> legends = LegendsOf(space);
  std::vector<Prior> priors;
  size_t read = 0;
  for (const auto& [remoteness, key] : keys) {
    if (priors.size() == kMaxPriors || read++ == kMaxContextsRead) break;
    Prior prior = ToPrior(
        LatestTrials(key, store, key == own_key ? current : std::set<std::string>()), legends);
    const auto timed = [](const Observation& each) { return each.time_us.has_value(); };
    if (prior.size() >= kLeastPriorTrials && std::ranges::any_of(prior, timed)) {
      priors.push_back(std::move(prior));
    }
  }
  return priors;
}

size_t ImportRecordings(const Recordings& recordings, Store& store) {
  std::vector<Store::Batch> batches;
  for (const Recording& recording : recordings.parts) {
    Store::Batch& batch = batches.emplace_back(Store::Batch{ContextOf(recording)});
    for (const v1::Trial& trial : recording.trials) {
      *batch.facts.emplace_back().mutable_trial() = trial;
    }
  }
  return store.AppendNew(std::move(batches),
                         [](const v1::Fact& fact) { return TrialKey(fact.trial()); });
}

Recordings CollectRecordings(const std::string& template_name, Store& store) {
  Recordings recordings;
  for (const auto& [key, context] : store.Contexts(template_name)) {
    if (context.emulated()) continue;  // Elsewhere, nothing would tell its times from real ones.
    Subject subject = SubjectOf(context);
    // Files that name no subject have to stay apart all the same.
    if (std::ranges::count(recordings.parts, subject, &Recording::subject) > 0) {
      subject.problem = Trim(subject.problem + " " + key.substr(0, 8));
    }
    recordings.parts.push_back({std::move(subject), LatestTrials(key, store)});
  }
  return recordings;
}

}  // namespace warptune
