#include "tuner/predict/examples.h"

#include <algorithm>

#include "tuner/manifest/problem.h"
#include "tuner/search/launches.h"

namespace warptune {
namespace {

struct Outcome {
  double time_us;  // infinite for a failure
  std::string text;
  const v1::Trial* trial;

  bool operator<(const Outcome& other) const {
    return std::tie(time_us, text) < std::tie(other.time_us, other.text);
  }
};

// The fastest first. A trial can meet a slow moment, or a fast one, while the entrants of a race
// have met the same. So those keep their ratios from the race, counted from the fastest trial.
std::vector<Outcome> Ranked(const std::vector<v1::Trial>& trials, const v1::Race& race) {
  std::map<std::string, double> raced_us;
  double fastest_raced_us = INFINITY, fastest_us = INFINITY;
  for (const v1::Race::Entrant& entrant : race.entrants()) {
    if (entrant.timing().median_us() <= 0) continue;
    raced_us[FormatCandidate(entrant.candidate())] = entrant.timing().median_us();
    fastest_raced_us = std::min(fastest_raced_us, entrant.timing().median_us());
  }
  std::vector<Outcome> outcomes;
  outcomes.reserve(trials.size());
  for (const v1::Trial& trial : trials) {
    const double time_us = trial.timing().median_us();
    outcomes.push_back(
        {time_us > 0 ? time_us : INFINITY, FormatCandidate(trial.candidate()), &trial});
    fastest_us = std::min(fastest_us, outcomes.back().time_us);
  }
  for (Outcome& outcome : outcomes) {
    const auto raced = raced_us.find(outcome.text);
    if (raced == raced_us.end() || std::isinf(outcome.time_us)) continue;
    outcome.time_us = fastest_us * raced->second / fastest_raced_us;
  }
  std::sort(outcomes.begin(), outcomes.end());
  return outcomes;
}

float FromDefault(const v1::Candidate& candidate, const v1::Race& race) {
  const auto usual = std::ranges::find_if(race.entrants(), &v1::Race::Entrant::is_default);
  if (usual == race.entrants().end()) return kAbsent;
  if (usual->candidate().kernel() != candidate.kernel()) return Pairing::kOtherKernel;
  return static_cast<float>(
      std::ranges::count_if(usual->candidate().config(), [&](const auto& setting) {
        const auto own = candidate.config().find(setting.first);
        return own == candidate.config().end() || Value(own->second) != Value(setting.second);
      }));
}

}  // namespace

void Examples::Append(const NamedInput& input, Inputs& inputs) {
  inputs.emplace_back(input_names_.try_emplace(input.name, input_names_.size()).first->second,
                      input.value);
}

uint32_t Examples::ConfigOf(const v1::Candidate& candidate, const std::string& text) {
  const auto [place, is_new] =
      config_places_.try_emplace(std::hash<std::string>()(text), configs_.size());
  if (!is_new) return place->second;
  Inputs& inputs = configs_.emplace_back().inputs;
  inputs.reserve(candidate.config().size() + 1);
  Append(KernelInput(candidate.kernel()), inputs);
  for (const auto& [name, value] : candidate.config()) {
    Append(ParameterInput(name, Value(value)), inputs);
  }
  return place->second;
}

void Examples::Add(const v1::Context& context, const std::vector<v1::Trial>& trials,
                   const v1::Race& race) {
  const std::vector<Outcome> ranking = Ranked(trials, race);
  if (ranking.size() < 2 || std::isinf(ranking.front().time_us)) return;

  Problem& problem = problems_.emplace_back(Problem{.key = ContextKey(context),
                                                    .context = context.SerializeAsString(),
                                                    .is_own = context.device_key() == device_key_,
                                                    .best_us = ranking.front().time_us});
  for (const NamedInput& input : InputsOf(context)) Append(input, problem.inputs);
  problem.trials.reserve(ranking.size());
  for (const auto& [time_us, text, trial] : ranking) {
    const uint32_t config = ConfigOf(trial->candidate(), text);
    std::string& kept = configs_[config].candidate;
    if (problem.trials.size() < kLeaders && kept.empty()) {
      v1::Candidate any_version = trial->candidate();
      any_version.clear_kernel_key();
      kept = any_version.SerializeAsString();
    }
    problem.trials.push_back(
        {config,
         static_cast<float>(problem.best_us / time_us),
         {ToLaunchSize(trial->launch()), FromDefault(trial->candidate(), race)}});
  }
}

}  // namespace warptune
