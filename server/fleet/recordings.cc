#include "server/fleet/recordings.h"

#include <algorithm>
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
      fmt::format("{} {} {} {} align{}{} {}", FormatSizes(problem.shape()), problem.dtype(),
                  FormatSettings(problem.options()), Lower(v1::CacheMode_Name(problem.cache())),
                  problem.alignment(), problem.deterministic() ? " deterministic" : "",
                  problem.tag().empty() ? "" : "tag=" + problem.tag());
  return {context.template_name(), Join(Split(text, " "), " "),
          context.device_key() + " " + context.toolchain()};
}

// What an export calls each context, and that context's key.
std::vector<std::pair<Subject, std::string>> ExportedSubjects(const std::string& template_name,
                                                              Store& store) {
  std::vector<std::pair<Subject, std::string>> exported;
  std::set<Subject> subjects;
  for (const auto& [key, context] : store.Contexts(template_name)) {
    if (context.emulated()) continue;  // Elsewhere, nothing would tell its times from real ones.
    Subject subject = SubjectOf(context);
    // Files that name no subject have to stay apart all the same.
    if (!subjects.insert(subject).second) {
      subject.problem = Trim(subject.problem + " " + key.substr(0, 8));
    }
    exported.emplace_back(std::move(subject), key);
  }
  return exported;
}

// Whether the context has every one of these outcomes, but for the digits that a file drops.
bool HasAll(const std::string& context_key, const std::vector<v1::Trial>& trials, Store& store) {
  using enum FactKind;
  std::set<std::pair<std::string, double>> times_us;  // by candidate; 0 for a failure
  for (const v1::Fact& fact : store.Facts(context_key, kTiming | kFailure | kQuarantine)) {
    times_us.emplace(FormatCandidate(fact.has_quarantine() ? fact.quarantine().candidate()
                                                           : fact.trial().candidate()),
                     fact.trial().timing().median_us());
  }
  return std::ranges::all_of(trials, [&](const v1::Trial& trial) {
    constexpr double kRounding = 1e-8;
    const std::string candidate = FormatCandidate(trial.candidate());
    const double time_us = trial.timing().median_us();
    return times_us.lower_bound({candidate, time_us * (1 - kRounding)}) !=
           times_us.upper_bound({candidate, time_us * (1 + kRounding)});
  });
}

}  // namespace

size_t ImportRecordings(const Recordings& recordings, Store& store) {
  std::vector<Store::Batch> batches;
  std::map<Subject, std::string> keys;
  for (auto& subject_and_key : ExportedSubjects("", store)) keys.insert(std::move(subject_and_key));
  for (const Recording& recording : recordings.parts) {
    const auto own = keys.find(recording.subject);
    if (own != keys.end() && HasAll(own->second, recording.trials, store)) continue;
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
  for (auto& [subject, key] : ExportedSubjects(template_name, store)) {
    recordings.parts.push_back({std::move(subject), LatestTrials(key, store)});
  }
  return recordings;
}

}  // namespace warptune
