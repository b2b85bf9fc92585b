#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <vector>

#include "tuner/build/compile_pool.h"
#include "tuner/search/strategy.h"

namespace warptune {

inline constexpr double kDefaultSearchS = 30;

// What is already known of a context, oldest first.
struct History {
  std::vector<v1::Trial> trials;
  std::vector<v1::Quarantine> quarantines;
  std::optional<v1::Race> race;  // the one that chose the incumbent
  // For a request to race again: the last race's entrants, its winner first, as the present
  // versions of their kernels.
  std::vector<v1::Candidate> past_contenders;
};

// Called on the tuning thread. If one throws, tuning ends with that error.
struct Listener {
  std::function<void(v1::Fact)> fact;  // each trial, quarantine and race, as it ends
  std::function<void(const v1::Progress&)> progress;
};

// The request with its defaults filled in. Throws InvalidInput.
v1::TuneRequest WithDefaults(v1::TuneRequest request, const v1::Device& device);

// Searches the space under the device's lease, and races the best. Returns the race that names the
// winner, which is the history's own if nothing has changed. Throws Failed, with the first causes,
// if no candidate is valid, and Cancelled.
v1::Race Tune(const Space& space, Strategy& strategy, const v1::TuneRequest& request,
              const std::function<History()>& history, CompilePool& pool, const Listener& listener,
              const std::stop_token& stop);

}  // namespace warptune
