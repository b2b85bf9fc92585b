#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "tuner/measure/evaluator.h"
#include "tuner/search/config_space.h"
#include "tuner/search/strategy.h"
#include "warptune/v1/service.pb.h"

namespace warptune {

inline constexpr double kDefaultSearchS = 30;

// What is already known of a context, oldest first.
struct History {
  std::vector<v1::Trial> trials;
  std::vector<v1::Quarantine> quarantines;
  v1::SearchExtent search;
  std::optional<v1::Race> race;  // the one that chose the incumbent
  bool raced_on_other_inputs = false;
  // For a request to race again: the last race's entrants, its winner first, as the present
  // versions of their kernels.
  std::vector<v1::Candidate> past_contenders;
};

// Called on the tuning thread. If one throws, tuning ends with that error.
struct Listener {
  std::function<void(v1::Fact)> fact;  // each trial, quarantine and race, as it ends
  std::function<void(const v1::Progress&)> progress;
};

// Searches the space within the request's limits, and races the best. Returns the race that names
// the winner, which is the history's own if nothing has changed. Throws Failed, with the first
// causes, if no candidate is valid. `usual` is the request of a caller who sets no limits.
v1::Race RunSession(const ConfigSpace& space, Strategy& strategy, Evaluator& evaluator,
                    const v1::TuneRequest& request, const v1::TuneRequest& usual,
                    const History& history, const Listener& listener);

}  // namespace warptune
