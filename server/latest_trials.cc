#include "server/latest_trials.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "tuner/search/space.h"

namespace warptune {

std::vector<v1::Trial> LatestTrials(const std::string& context_key, Store& store,
                                    const std::set<std::string>& skipped) {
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

}  // namespace warptune
