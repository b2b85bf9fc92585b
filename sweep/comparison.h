#pragma once

#include <optional>
#include <string>
#include <vector>

#include "warptune/v1/service.pb.h"

namespace warptune {

// One problem's winners on two sides.
struct Comparison {
  enum Verdict { kSlower, kFaster, kTooClose, kMissing, kNew };  // of the second side

  Verdict verdict;
  std::optional<v1::Result> baseline, other;
  double ratio = 0;         // the other's time over the baseline's
  double margin = 0;        // the share by which one had to exceed the other
  std::string caveat = {};  // why no ratio would count: "same_kernel" or "contended"

  const v1::Context& context() const { return (baseline ? *baseline : *other).context(); }
};

// The times come from separate races. So one is slower only if it exceeds the other by the share
// `threshold`, and by enough that their interquartile ranges, centred on the medians, do not meet.
// Two times of the very same kernel, or one from a contended race, show only noise.
Comparison Compare(const v1::Result& baseline, const v1::Result& other, double threshold);

// Pairs the results by their problems, and by their devices too unless each side has only one. Of
// several for a pair, as with several toolchains, the latest counts. The worst regression is first.
std::vector<Comparison> CompareAll(const std::vector<v1::Result>& baseline,
                                   const std::vector<v1::Result>& other, double threshold);

// Over those that are paired, of which there must be one.
double GeometricMeanRatio(const std::vector<Comparison>& comparisons);

}  // namespace warptune
