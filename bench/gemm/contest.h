#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/gemm/workload.h"

namespace warptune::bench {

// Ratios are a peer's time over ours, so more is better.
struct Outcome {
  std::map<std::string, double> time_us;     // each contender's median, by name
  std::optional<double> ratio;               // against the peer that does best against us
  std::optional<double> bandwidth_fraction;  // against the copy, if it took part
  int rounds = 0;
};

// Times all in turn, round after round, for about `time_s`. Ours is the first.
Outcome RunContest(const std::vector<Contender>& contenders, double time_s);

}  // namespace warptune::bench
