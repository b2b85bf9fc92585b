#include "server/claims.h"

#include <algorithm>

#include "base/text.h"
#include "server/identity.h"

namespace warptune {
namespace {

// No clock times a call more finely.
constexpr double kShortestUs = 1e-3;

// How many times faster a device of the same kind may be than this node's best run of the same
// candidate; and than its best, if every one was disturbed.
constexpr double kBelievableRatio = 2;
constexpr double kBelievableRatioIfDisturbed = 10;

}  // namespace

void Claims::AddOwn(const v1::Candidate& candidate, const v1::Timing& timing,
                    const std::string& inputs_key) {
  const OwnTime time{timing.contended_samples() + timing.throttled_samples() >= timing.samples(),
                     timing.min_us()};
  OwnTime& best = own_.try_emplace(Identity(candidate) + inputs_key, time).first->second;
  best = std::min(best, time);
}

std::optional<std::string> Claims::Contradiction(const v1::Trial& trial) const {
  return Contradiction(Identity(trial.candidate()) + trial.inputs_key(), trial.timing().median_us(),
                       0, 0);
}

std::optional<std::string> Claims::Contradiction(const v1::Race& race) const {
  return Contradiction(Identity(WinnerOf(race)) + race.inputs_key(),
                       race.entrants(0).timing().median_us(), race.flops(), race.bytes());
}

std::optional<std::string> Claims::Contradiction(const std::string& key, double time_us,
                                                 double flops, double bytes) const {
  const double floor_us =
      std::max({kShortestUs, 1e6 * std::max(limit_.flops, flops) / limit_.flop_per_s,
                1e6 * std::max(limit_.bytes, bytes) / limit_.bytes_per_s});
  if (time_us < floor_us) {
    return fmt::format("{:.3g} us, which is beyond the device's ceilings", time_us);
  }
  const auto own = own_.find(key);
  if (own == own_.end()) return std::nullopt;
  const auto [disturbed, own_us] = own->second;
  if (time_us * (disturbed ? kBelievableRatioIfDisturbed : kBelievableRatio) >= own_us) {
    return std::nullopt;
  }
  return fmt::format("{}, but it takes {} on this node", FormatTime(time_us), FormatTime(own_us));
}

}  // namespace warptune
