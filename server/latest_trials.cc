#include "server/latest_trials.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "tuner/search/space.h"

namespace warptune {

std::vector<v1::Trial> LatestTrials(const std::string& context_key, Store& store,
                                    const std::function<bool(const v1::Trial&)>& skipped) {
  using enum FactKind;
  std::map<std::string, std::string> versions;  // by kernel
  std::map<std::string, int> timings;           // by inputs
  std::string inputs_key;
  std::vector<v1::Trial> trials;
  std::vector<v1::Fact> facts = store.Facts(context_key, kTiming | kFailure | kQuarantine);
  std::ranges::stable_sort(facts, {}, RecordedOrder);
  for (const v1::Fact& fact : std::views::reverse(facts)) {
    v1::Trial trial = fact.trial();
    if (fact.has_quarantine()) {
      *trial.mutable_candidate() = fact.quarantine().candidate();
      *trial.mutable_failure() = fact.quarantine().failure();
    }
    const v1::Candidate& candidate = trial.candidate();
    const std::string& key = candidate.kernel_key();
    if (skipped && skipped(trial)) continue;
    if (versions.emplace(candidate.kernel(), key).first->second != key) continue;
    if (trial.has_timing()) {
      const int count = ++timings[trial.inputs_key()];
      if (count > timings[inputs_key]) inputs_key = trial.inputs_key();
    }
    trials.push_back(std::move(trial));
  }
  std::set<std::string> seen;
  std::erase_if(trials, [&](const v1::Trial& trial) {
    return (trial.has_timing() && trial.inputs_key() != inputs_key) ||
           !seen.insert(FormatCandidate(trial.candidate())).second;
  });
  std::ranges::reverse(trials);
  return trials;
}

}  // namespace warptune
