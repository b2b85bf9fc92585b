#include "server/read_standings.h"

#include <algorithm>

#include "db/changes.h"
#include "server/survey.h"

namespace warptune {
namespace {

// A kernel may have instructions that no probe has, or do less work than its template counts.
constexpr double kCeilingMargin = 4;

// With warm caches, the memory's bandwidth limits nothing.
SpeedLimit LimitOf(const Store& store, const v1::Context& context) {
  SpeedLimit limit;
  const std::optional<Survey> survey =
      ReadSurvey(SurveyPath(store.path().parent_path(), context.device_key(), context.toolchain()));
  if (!survey || survey->disturbed) return limit;
  double flop_per_s = 0, bytes_per_s = 0;
  for (const Ceiling& ceiling : survey->ceilings) {
    double& best = ceiling.dtype.empty() ? bytes_per_s : flop_per_s;
    best = std::max(best, ceiling.per_s);
  }
  if (flop_per_s > 0) limit.flop_per_s = kCeilingMargin * flop_per_s;
  if (bytes_per_s > 0 && context.problem().cache() == v1::COLD) {
    limit.bytes_per_s = kCeilingMargin * bytes_per_s;
  }
  return limit;
}

std::shared_ptr<const Standings> Read(Store& store, const std::string& key,
                                      const v1::Context& context, const Problem* problem) {
  std::vector<v1::Fact> facts = store.Facts(key, kDecisiveFacts);
  Observer observer{facts.empty() ? "" : store.Origin()};
  bool own_race = false, foreign_race = false, informed = false;
  for (const v1::Fact& fact : facts) {
    if (!fact.has_race()) continue;
    (fact.id().origin() == observer.origin ? own_race : foreign_race) = true;
    informed |= fact.race().informed_by_size() + fact.race().supersedes_size() > 0;
  }
  if (informed) observer.revoked = store.Revoked();
  if (foreign_race) observer.limit = LimitOf(store, context);
  if (foreign_race && problem != nullptr) {
    observer.limit.flops = problem->Flops();
    observer.limit.bytes = problem->Bytes();
  }
  if (foreign_race && own_race) {
    std::ranges::move(store.Facts(key, FactKind::kTiming), std::back_inserter(facts));
  }
  return std::make_shared<const Standings>(std::move(facts), std::move(observer));
}

}  // namespace

std::shared_ptr<const Standings> ReadStandings(Store& store, const std::string& key,
                                               const v1::Context& context) {
  return Read(store, key, context, nullptr);
}

std::shared_ptr<const Standings> ReadStandings(Store& store, const std::string& key,
                                               const Problem& problem) {
  return Read(store, key, problem.context(), &problem);
}

}  // namespace warptune
