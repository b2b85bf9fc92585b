#include "server/fleet/recordings.h"

#include <map>
#include <set>

#include "base/digest.h"
#include "base/text.h"
#include "server/latest_trials.h"
#include "tuner/search/space.h"

namespace warptune {
namespace {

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
  std::set<Subject> subjects;
  for (const auto& [key, context] : store.Contexts(template_name)) {
    if (context.emulated()) continue;  // Elsewhere, nothing would tell its times from real ones.
    Subject subject = SubjectOf(context);
    // Files that name no subject have to stay apart all the same.
    if (!subjects.insert(subject).second) {
      subject.problem = Trim(subject.problem + " " + key.substr(0, 8));
    }
    recordings.parts.push_back({std::move(subject), LatestTrials(key, store)});
  }
  return recordings;
}

}  // namespace warptune
