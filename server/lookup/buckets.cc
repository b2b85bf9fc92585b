#include "server/lookup/buckets.h"

#include <algorithm>
#include <map>

#include "server/lookup/misses.h"
#include "server/lookup/neighbourhood.h"
#include "server/query.h"
#include "tuner/manifest/problem.h"

namespace warptune {
namespace {

// A device does about this many operations in the time that it takes to move a byte. It is only for
// ranking, and the device that missed may be another node's.
constexpr double kFlopsPerByte = 64;

// By the template's formulas, or 0 if it has none for this problem.
double CountedFlops(const Template& source, const v1::Context& context) try {
  Scope scope = BuildScope(source, ResolveVariant(source, QueryOf(context)), {});
  for (const auto& [name, size] : context.problem().shape()) scope.Set(name, Value(int64_t{size}));
  return std::max(source.flops ? source.flops->EvaluateFloat(scope) : 0,
                  source.bytes ? source.bytes->EvaluateFloat(scope) * kFlopsPerByte : 0);
} catch (const Error&) {
  return 0;
}

}  // namespace

double WorkOfCall(const Template* source, const v1::Context& context) {
  if (const double flops = source ? CountedFlops(*source, context) : 0; flops > 0) return flops;
  double elements = 1;
  for (const auto& [name, size] : context.problem().shape()) elements *= static_cast<double>(size);
  return elements;
}

std::string BucketOf(const v1::Context& context) {
  std::string bucket = KeyButSizes(context);
  for (const int part : LogShape(context.problem().shape()).Bucket()) {
    bucket += fmt::format(" {}", part);
  }
  return bucket;
}

std::vector<v1::Miss> OnePerBucket(const std::vector<v1::Miss>& misses, Store& store,
                                   Catalog& catalog) {
  struct Bucket {
    std::shared_ptr<const Template> source;
    const v1::Miss* best = nullptr;
    double best_value = 0, value = 0;
  };
  std::map<std::string, Bucket> buckets;
  for (const v1::Miss& miss : misses) {
    Bucket& bucket = buckets[BucketOf(miss.context())];
    if (!bucket.source) bucket.source = TemplateOf(miss, catalog);
    const double value = miss.count() * WorkOfCall(bucket.source.get(), miss.context());
    bucket.value += value;
    if (bucket.best != nullptr && value <= bucket.best_value) continue;
    bucket.best = &miss;
    bucket.best_value = value;
  }
  for (const auto& [key, context] : store.Contexts("")) {
    const auto bucket = buckets.find(BucketOf(context));
    if (bucket != buckets.end() && IsTuned(key, context, bucket->second.source.get(), store)) {
      buckets.erase(bucket);
    }
  }

  std::multimap<double, const v1::Miss*, std::greater<>> ranking;
  for (const auto& [key, bucket] : buckets) ranking.emplace(bucket.value, bucket.best);
  std::vector<v1::Miss> chosen;
  chosen.reserve(ranking.size());
  for (const auto& [value, miss] : ranking) chosen.push_back(*miss);
  return chosen;
}

}  // namespace warptune
