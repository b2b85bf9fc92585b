#pragma once

#include <functional>
#include <memory>
#include <string>

#include "server/lookup/recent.h"
#include "tuner/build/planner.h"

namespace warptune {

// Keeps the plans that were made lately, since one serves every shape that its guards accept.
// Thread-safe.
class PlanCache {
 public:
  // These give what PlanPoint and PlanReference do, and throw as they do.
  std::shared_ptr<const Planned> OfPoint(const Space& space, const Point& point);
  std::shared_ptr<const Planned> OfReference(const Problem& problem);

 private:
  struct Entry {
    std::weak_ptr<const Template> source;  // A kernel's key leaves out its constraints.
    Planned planned;
  };

  // `scope` has the problem and the configuration, and `choices` whatever else tells plans apart.
  std::shared_ptr<const Planned> Find(const Problem& problem, const Kernel& kernel,
                                      const Scope& scope, const std::string& choices,
                                      const std::function<Planned()>& make);

  Recent<Entry> entries_{128};  // each takes up to 200 KB
};

}  // namespace warptune
