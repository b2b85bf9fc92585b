#include "server/pages/miss_values.h"

#include <algorithm>
#include <map>

#include "server/lookup/buckets.h"

namespace warptune::pages {
namespace {

constexpr size_t kPrecedentsOfMiss = 16;

MissValue ValueOf(const v1::Miss& miss, const Model* model, const Template* source) {
  const v1::Context& context = miss.context();
  MissValue value{&miss, ExpectedGain(kUsualRegret, INFINITY)};
  if (model == nullptr) return value;
  const auto near = model->precedents().Near(context, kPrecedentsOfMiss);
  if (near.empty()) return value;
  value.gain = ExpectedGain(model->Regret(near, model->Covers(context)),
                            near.front().is_alike ? near.front().distance : INFINITY);
  const internal::Precedent& closest = model->fitted().precedents(near.front().place);
  const double tuned_us =
      closest.best_us() * WorkOfCall(source, context) / WorkOfCall(source, closest.context());
  value.saving_us = static_cast<double>(miss.count()) * tuned_us * value.gain / (1 - value.gain);
  return value;
}

}  // namespace

std::vector<MissValue> ValueMisses(const v1::ListMissesResponse& misses, const ModelFinder& models,
                                   const TemplateFinder& templates) {
  struct Entry {
    MissValue value;
    double saved_work;
  };
  std::vector<Entry> entries;
  double timed_work = 0, timed_us = 0;
  for (const v1::Miss& miss : misses.misses()) {
    const std::shared_ptr<const Template> source = templates(miss.context().template_name());
    const MissValue value = ValueOf(miss, models(miss.context()).get(), source.get());
    entries.push_back({value, static_cast<double>(miss.count()) * value.gain *
                                  WorkOfCall(source.get(), miss.context())});
    timed_work += value.saving_us ? entries.back().saved_work : 0;
    timed_us += value.saving_us.value_or(0);
  }
  // One that has no time is placed by its work, at the pace of those that have.
  const double us_per_work = timed_work > 0 ? timed_us / timed_work : 1;
  std::ranges::stable_sort(entries, std::greater(), [&](const Entry& entry) {
    return entry.value.saving_us.value_or(entry.saved_work * us_per_work);
  });
  std::vector<MissValue> values;
  values.reserve(entries.size());
  for (const Entry& entry : entries) values.push_back(entry.value);
  return values;
}

}  // namespace warptune::pages
