#include "sweep/comparison.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "server/query.h"
#include "server/standings.h"
#include "tuner/manifest/problem.h"
#include "tuner/measure/race.h"

namespace warptune {
namespace {

bool HasOneDevice(const std::vector<v1::Result>& results) {
  return std::ranges::all_of(results, [&](const v1::Result& each) {
    return each.context().device_key() == results.front().context().device_key();
  });
}

// A CPU and a GPU have other default cache modes, and what each was tuned with by default pairs up.
std::string PairingKey(v1::Context context, bool by_device) {
  if (HasUsualCache(context)) context.mutable_problem()->clear_cache();
  if (!by_device) context.clear_device_key();
  context.clear_toolchain();
  return ContextKey(context);
}

std::map<std::string, const v1::Result*> LatestByKey(const std::vector<v1::Result>& results,
                                                     bool by_device) {
  std::map<std::string, const v1::Result*> latest;
  for (const v1::Result& result : results) {
    const v1::Result*& kept = latest[PairingKey(result.context(), by_device)];
    if (kept == nullptr || IsLater(result, *kept)) kept = &result;
  }
  return latest;
}

std::string CaveatOf(const v1::Result& baseline, const v1::Result& other) {
  if (Identity(baseline.candidate()) == Identity(other.candidate()) &&
      ContextKey(baseline.context()) == ContextKey(other.context())) {
    return "same_kernel";
  }
  return WasContended(baseline.timing()) || WasContended(other.timing()) ? "contended" : "";
}

}  // namespace

Comparison Compare(const v1::Result& baseline, const v1::Result& other, double threshold) {
  const v1::Timing &before = baseline.timing(), &after = other.timing();
  const auto [fast_us, slow_us] = std::minmax({before.median_us(), after.median_us()});
  const double margin = std::max(threshold, (before.spread_us() + after.spread_us()) / 2 / fast_us);
  const double ratio = after.median_us() / before.median_us();
  const Comparison::Verdict clear = ratio > 1 ? Comparison::kSlower : Comparison::kFaster;
  std::string caveat = CaveatOf(baseline, other);
  const bool differs = caveat.empty() && slow_us > fast_us * (1 + margin);
  return {
      differs ? clear : Comparison::kTooClose, baseline, other, ratio, margin, std::move(caveat)};
}

std::vector<Comparison> CompareAll(const std::vector<v1::Result>& baseline,
                                   const std::vector<v1::Result>& other, double threshold) {
  const bool by_device = !HasOneDevice(baseline) || !HasOneDevice(other);
  std::map<std::string, const v1::Result*> unpaired = LatestByKey(other, by_device);
  std::vector<Comparison> comparisons;
  for (const auto& [key, before] : LatestByKey(baseline, by_device)) {
    const auto after = unpaired.extract(key);
    comparisons.push_back(after ? Compare(*before, *after.mapped(), threshold)
                                : Comparison{.verdict = Comparison::kMissing, .baseline = *before});
  }
  for (const auto& [key, after] : unpaired) {
    comparisons.push_back({.verdict = Comparison::kNew, .other = *after});
  }
  std::ranges::stable_sort(
      comparisons, {}, [](const Comparison& each) { return std::pair(-each.ratio, each.verdict); });
  return comparisons;
}

double GeometricMeanRatio(const std::vector<Comparison>& comparisons) {
  double logs = 0, count = 0;
  for (const Comparison& each : comparisons) {
    if (each.ratio == 0) continue;
    logs += std::log(each.ratio);
    ++count;
  }
  return std::exp(logs / count);
}

}  // namespace warptune
