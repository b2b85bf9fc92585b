#include "tuner/measure/verdict.h"

#include <algorithm>

#include "tuner/measure/sampler.h"

namespace warptune {
namespace {

constexpr double kClearRatio = 0.98;
constexpr double kClearShareOfRounds = 0.75;
constexpr double kTieRatio = 1.005;

// Rounds are compared in pairs, which cancels any drift that both felt.
bool ClearlyBeats(const Laps& challenger, const Laps& incumbent) {
  std::vector<double> ratios;
  ratios.reserve(incumbent.times_us.size());
  for (size_t round = 0; round < incumbent.times_us.size(); ++round) {
    ratios.push_back(challenger.times_us[round] / incumbent.times_us[round]);
  }
  const auto won = std::ranges::count_if(ratios, [](double ratio) { return ratio < 1; });
  return won >= kClearShareOfRounds * ratios.size() && Summarize(ratios).median_us() < kClearRatio;
}

}  // namespace

size_t ChooseWinner(const std::vector<Laps>& entrants, std::optional<size_t> incumbent) {
  std::vector<size_t> contenders;
  for (size_t i = 0; i < entrants.size(); ++i) {
    if (!incumbent || ClearlyBeats(entrants[i], entrants[*incumbent])) contenders.push_back(i);
  }
  if (contenders.empty()) return *incumbent;

  const auto median_us = [&](size_t i) { return Summarize(entrants[i].times_us).median_us(); };
  const double fastest_us = median_us(std::ranges::min(contenders, {}, median_us));
  std::erase_if(contenders, [&](size_t i) { return median_us(i) > kTieRatio * fastest_us; });
  return std::ranges::min(contenders, {}, [&](size_t i) { return entrants[i].name; });
}

}  // namespace warptune
