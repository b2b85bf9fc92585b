#pragma once

#include <map>
#include <optional>
#include <string>

#include "warptune/v1/facts.pb.h"

namespace warptune {

// What no kernel for one problem can outrun. The default rates are far beyond any device's.
struct SpeedLimit {
  double flop_per_s = 1e17;
  double bytes_per_s = 1e15;
  double flops = 0, bytes = 0;  // of the problem, where its template is at hand
};

// Judges the times that other nodes report for one context.
class Claims {
 public:
  explicit Claims(const SpeedLimit& limit) : limit_(limit) {}

  // What this node measured itself, in a trial or a race. It bears only on the same inputs.
  void AddOwn(const v1::Candidate& candidate, const v1::Timing& timing,
              const std::string& inputs_key = "");

  // Why the time, or that of the race's winner, is too short to believe; nothing if it is not.
  std::optional<std::string> Contradiction(const v1::Trial& trial) const;
  std::optional<std::string> Contradiction(const v1::Race& race) const;

 private:
  struct OwnTime {
    bool disturbed;
    double time_us;

    auto operator<=>(const OwnTime&) const = default;
  };

  std::optional<std::string> Contradiction(const std::string& key, double time_us, double flops,
                                           double bytes) const;

  SpeedLimit limit_;
  std::map<std::string, OwnTime> own_;  // the best, by candidate and inputs
};

}  // namespace warptune
