#pragma once

#include <map>
#include <set>
#include <vector>

#include "tuner/measure/caller.h"
#include "tuner/search/config_space.h"
#include "warptune/v1/service.pb.h"

namespace warptune {

v1::Config ConfigOf(const ConfigSpace& space, const Point& point);

// The builds that a function's caller does, on threads of its own. If it has none for that, every
// point is built already.
class CallerBuilds {
 public:
  using Built = v1::TellRequest::Built;

  CallerBuilds(const ConfigSpace& space, const AskCaller& ask, const v1::TuneRequest& request)
      : space_(space), ask_(ask), request_(request) {}

  // Has it built, unless that has been asked for before.
  void Start(const Point& point);

  // Hands the caller the new points, or else waits a moment for it to finish any.
  void Collect();

  void Await(const std::vector<Point>& points);

  bool has_unsent() const { return !unsent_.empty(); }
  bool IsBuilt(const Point& point) const;
  const Built& Of(const Point& point) const;

 private:
  const ConfigSpace& space_;
  const AskCaller& ask_;
  const v1::TuneRequest& request_;
  std::vector<Point> unsent_;
  std::set<Point> started_;
  std::map<Point, Built> built_;
};

}  // namespace warptune
