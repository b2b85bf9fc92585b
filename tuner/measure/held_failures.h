#pragma once

#include <utility>
#include <vector>

#include "tuner/measure/session.h"

namespace warptune {

// Holds back failures until a trial has passed. If none does, the fault is likely the call's, and
// must not stand in the way of the next call with that key.
class HeldFailures {
 public:
  HeldFailures(const Listener& listener, bool any_passed)
      : listener_(listener), any_passed_(any_passed) {}

  void Add(v1::Fact fact) {
    any_passed_ |= fact.trial().has_timing() || fact.has_race();
    held_.push_back(std::move(fact));
    if (!any_passed_) return;
    for (v1::Fact& each : std::exchange(held_, {})) listener_.fact(std::move(each));
  }

 private:
  const Listener& listener_;
  bool any_passed_;
  std::vector<v1::Fact> held_;
};

}  // namespace warptune
