#include "server/lookup/furthest_search.h"

#include <algorithm>

#include "base/digest.h"
#include "runtime/device.h"
#include "server/lookup/policy.h"

namespace warptune {
namespace {

// A race that does not record its search took the four fastest, if the search had found as many.
constexpr int kFullRaceEntrants = 4;

}  // namespace

std::string SpaceKey(const Template& source, const v1::Context& context) {
  const auto admits = [](const std::vector<std::string>& allowed, const std::string& name) {
    return allowed.empty() || std::ranges::count(allowed, name) > 0;
  };
  const std::string backend(BackendInKey(context.device_key()));
  KeyBuilder key;
  for (const Kernel& kernel : source.kernels) {
    if (!admits(kernel.backends, backend) || !admits(kernel.dtypes, context.problem().dtype())) {
      continue;
    }
    key.Add("kernel", kernel.key);
    for (const ParameterSpec& parameter : kernel.parameters)
      key.Add("values", parameter.values.text);
    for (const Formula& constraint : kernel.constraints) key.Add("if", constraint.text);
    if (kernel.listed) key.Add("if", kernel.listed->rule.text);
  }
  return key.Finish();
}

v1::SearchExtent SearchBehind(const v1::Race& race) {
  if (race.has_search()) return race.search();
  // To doubt them all would have an upgrade tune a whole database again.
  v1::SearchExtent search;
  search.set_stage(race.entrants_size() < kFullRaceEntrants ? v1::SearchExtent::BEGUN
                                                            : v1::SearchExtent::FINISHED);
  search.set_tried(race.entrants_size());
  return search;
}

v1::SearchExtent FurthestSearch(const std::vector<v1::Fact>& races, const Template* source,
                                const v1::Context& context) {
  const std::string space_key = source != nullptr ? SpaceKey(*source, context) : "";
  const auto counts = [&](const v1::Race& race) {
    if (source == nullptr) return true;
    return race.has_search() ? race.search().space_key() == space_key
                             : IsCurrent(*source, race.entrants(0).candidate());
  };
  v1::SearchExtent furthest;
  furthest.set_stage(v1::SearchExtent::BEGUN);
  for (const v1::Fact& fact : races) {
    if (!counts(fact.race())) continue;
    const v1::SearchExtent search = SearchBehind(fact.race());
    furthest.set_stage(std::max(furthest.stage(), search.stage()));
    furthest.set_tried(std::max(furthest.tried(), search.tried()));
    furthest.set_time_s(std::max(furthest.time_s(), search.time_s()));
  }
  return furthest;
}

}  // namespace warptune
