#include "server/lookup/misses.h"

#include <algorithm>

#include "runtime/search_extent.h"
#include "server/lookup/furthest_search.h"
#include "server/lookup/policy.h"
#include "server/query.h"
#include "server/read_standings.h"

namespace warptune {
namespace {

constexpr size_t kMostMissedProblems = 10'000;

}  // namespace

std::shared_ptr<const Template> TemplateOf(const v1::Miss& miss, Catalog& catalog) {
  const auto query = QueryOf(miss, catalog.IsInstalled(miss.context().template_name()));
  if (!query) return nullptr;
  try {
    return catalog.Get(query->template_name());
  } catch (const Error&) {
    return nullptr;
  }
}

void MissCounter::Count(const Answer& answer) {
  const std::lock_guard lock(mutex_);
  if (unstored_.size() >= kMostMissedProblems && !unstored_.contains(answer.context_key)) return;
  v1::Miss& miss = unstored_[answer.context_key];
  if (miss.count() == 0) {
    *miss.mutable_context() = answer.response.context();
    miss.set_template_path(answer.template_path);
  }
  miss.set_count(miss.count() + 1);
}

void MissCounter::Flush() {
  const std::lock_guard one_at_a_time(flushing_);
  std::unique_lock lock(mutex_);
  MissesByContext misses = std::exchange(unstored_, {});
  if (misses.empty()) return;
  lock.unlock();
  try {
    AddMisses(database_, misses, kMostMissedProblems);
    lock.lock();
    for (const auto& [key, miss] : misses) ++flushes_[miss.context().device_key()];
  } catch (const Error&) {
    lock.lock();
    unstored_.merge(misses);
    for (const auto& [key, miss] : misses) {
      unstored_[key].set_count(unstored_[key].count() + miss.count());
    }
  }
}

uint64_t MissCounter::Flushes(const std::string& device_key) {
  const std::lock_guard lock(mutex_);
  return flushes_[device_key];
}

bool IsTuned(const std::string& context_key, const v1::Context& context, const Template* source,
             Store& store) {
  const auto standings = ReadStandings(store, context_key, context);
  const auto servable = [&](const auto& winner) { return !source || IsCurrent(*source, winner); };
  const Standings::Decision decision = standings->DecidingOrStale(servable);
  return decision.race != nullptr && !decision.stale &&
         !IsUnfinished(FurthestSearch(standings->races(), source, context));
}

std::vector<v1::Miss> OpenMisses(const std::string& template_name, Store& store, Catalog& catalog) {
  std::vector<v1::Miss> open;
  for (auto& [key, miss] : ReadMisses(store.database(), MissedBy::kAnyNode)) {
    if (!template_name.empty() && miss.context().template_name() != template_name) continue;
    if (!IsTuned(key, miss.context(), TemplateOf(miss, catalog).get(), store)) {
      open.push_back(std::move(miss));
    }
  }
  std::ranges::stable_sort(open, std::greater(), &v1::Miss::count);
  return open;
}

}  // namespace warptune
