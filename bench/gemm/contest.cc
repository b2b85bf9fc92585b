#include "bench/gemm/contest.h"

#include <algorithm>

#include "base/clock.h"
#include "bench/gemm/peers.h"

namespace warptune::bench {
namespace {

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// Samples of one round are neighbours in time, so pairing them cancels the drift of a clock or of a
// shared machine.
double PairedRatio(const std::vector<double>& theirs, const std::vector<double>& ours) {
  std::vector<double> ratios(ours.size());
  std::ranges::transform(theirs, ours, ratios.begin(), std::divides());
  return Median(std::move(ratios));
}

}  // namespace

Outcome RunContest(const std::vector<Contender>& contenders, double time_s) {
  constexpr int kMinRounds = 5, kMaxRounds = 200;
  Outcome outcome;
  std::vector<std::vector<double>> samples(contenders.size());
  const Stopwatch watch;
  for (int& round = outcome.rounds;
       round < kMinRounds || (round < kMaxRounds && watch.elapsed_s() < time_s); ++round) {
    for (size_t turn = 0; turn < contenders.size(); ++turn) {
      const size_t index = (round + turn) % contenders.size();  // Each goes first in its turn.
      samples[index].push_back(contenders[index].time_us());
    }
  }

  for (size_t index = 0; index < contenders.size(); ++index) {
    outcome.time_us[contenders[index].name] = Median(samples[index]);
    if (index == 0) continue;
    const double ratio = PairedRatio(samples[index], samples[0]);
    if (contenders[index].name == kCopyName) {
      outcome.bandwidth_fraction = ratio;
    } else {
      outcome.ratio = std::min(outcome.ratio.value_or(ratio), ratio);
    }
  }
  return outcome;
}

}  // namespace warptune::bench
