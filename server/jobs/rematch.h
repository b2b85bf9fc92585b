#pragma once

#include <functional>
#include <stop_token>
#include <vector>

#include "db/store.h"
#include "tuner/build/compile_pool.h"

namespace warptune {

// Whether a challenger's lead over the holder in one race shows it to be the faster on a quiet
// device too, by at least `margin`. A width is how many of the device's units a candidate occupies.
//
// Noise only slows a run, so the lead has to show in the best laps too. And contention is no mere
// noise to candidates of different widths. A wide one loses the units that a neighbour takes, and
// is marked; a narrow one moves to a free unit, or is slowed by sharing it with no mark at all.
// Every race under that load errs in the same way, so only a quiet one can compare the two.
bool GainHolds(const v1::Timing& challenger, const v1::Timing& holder, bool same_width,
               double margin);

// Races a few known candidates, without a search. It stores only the quarantine of one that
// misbehaves. All that it is given must outlive it.
class Rematch {
 public:
  // `tick` is called before each race and while it waits for the device, and may throw.
  Rematch(const Space& space, Store& store, CompilePool& pool, std::function<void()> tick,
          const std::stop_token& stop)
      : space_(space), store_(store), pool_(pool), tick_(std::move(tick)), stop_(stop) {}

  // Races them and the default, each once, under the device's lease and in a fresh worker. The
  // first keeps its place unless it is clearly beaten. Throws Failed if all fail.
  v1::Race Run(const std::vector<v1::Candidate>& contenders) const;

  // Whether the holder won the race or dropped out of it, or else the winner's gain holds.
  bool IsConclusive(const v1::Race& race, const v1::Candidate& holder, double margin) const;

  // The race to store in place of `first`, whose winner gained over the holder. It comes after a
  // pause, and the holder wins it unless a gain in `first` holds.
  v1::Race Confirm(const v1::Race& first, const v1::Candidate& holder) const;

 private:
  uint64_t WidthOf(const v1::Candidate& candidate) const;

  const Space& space_;
  Store& store_;
  CompilePool& pool_;
  std::function<void()> tick_;
  const std::stop_token& stop_;
};

// The race with the holder, who finished it, as its winner, and without those that it did not beat.
v1::Race KeptBy(const v1::Candidate& holder, const v1::Race& race);

}  // namespace warptune
