#pragma once

#include <map>
#include <string>
#include <vector>

#include "sweep/plan.h"
#include "sweep/sources.h"

namespace warptune {

struct ReraceScope {
  // By the name in its results, the name or path by which to ask for each template. If this is
  // empty, all that go by a name count.
  std::map<std::string, std::string> templates;
  std::vector<v1::Device> devices;
  bool only_stale = false;
  v1::TuneRequest limits;
};

// A sweep over the problems that have had a winner on those kinds of device.
class Reraces {
 public:
  // It tunes nothing. A problem that its template no longer takes is left out, with a note. With
  // `only_stale`, one that has a current winner is known.
  Reraces(const ReraceScope& scope, Api& api, const SweepNotes& note, const std::stop_token& stop);

  SweepPlan& plan() { return plan_; }

  // The latest winner, as of the planning.
  const v1::Result& Previous(const SweepTask& task) const;

 private:
  std::map<std::string, v1::Result> previous_;
  SweepPlan plan_;
};

}  // namespace warptune
