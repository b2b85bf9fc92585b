#pragma once

#include <map>
#include <string>
#include <vector>

#include "tuner/measure/session.h"

namespace warptune {

// What one tuning knows of each point. It passes each outcome on to the strategy, the progress
// counts and, if it is new, the listener.
class TrialLog {
 public:
  TrialLog(const ConfigSpace& space, Strategy& strategy, const Listener& listener,
           v1::Progress& progress)
      : space_(space), strategy_(strategy), listener_(listener), progress_(progress) {}

  // Takes over the earlier outcomes that still hold.
  void Recall(const History& history, const v1::TuneRequest& request);

  void Record(const Point& point, const Evaluation& result);

  // For a failure after a trial that passed.
  void Drop(const Point& point, const v1::Failure& failure);
  void Quarantine(const Point& point, const v1::Failure& failure);

  const std::map<Point, v1::Trial>& trials() const { return trials_; }
  size_t size() const { return trials_.size(); }
  bool Has(const Point& point) const { return trials_.contains(point); }
  bool HasFailed(const Point& point) const { return Has(point) && trials_.at(point).has_failure(); }

  // The points that passed, fastest first.
  std::vector<Point> Ranking() const;

  // Why nothing passed.
  std::string FirstCauses() const;

 private:
  void Observe(const Point& point, const v1::Trial& trial);

  const ConfigSpace& space_;
  Strategy& strategy_;
  const Listener& listener_;
  v1::Progress& progress_;
  std::map<Point, v1::Trial> trials_;
};

}  // namespace warptune
