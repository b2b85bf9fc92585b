#include "tuner/measure/caller_builds.h"

#include <algorithm>
#include <utility>

namespace warptune {

v1::Config ConfigOf(const ConfigSpace& space, const Point& point) {
  v1::Config config;
  *config.mutable_values() = space.ToCandidate(point).config();
  return config;
}

void CallerBuilds::Start(const Point& point) {
  if (!IsBuilt(point) && started_.insert(point).second) unsent_.push_back(point);
}

void CallerBuilds::Collect() {
  v1::Ask ask;
  ask.set_kind(v1::Ask::BUILD);
  for (const Point& point : std::exchange(unsent_, {})) *ask.add_builds() = ConfigOf(space_, point);
  v1::TellRequest told;
  try {
    told = ask_(std::move(ask), request_.compile_timeout_s());
  } catch (const CallerLost&) {
    throw Cancelled();  // Several were being built, so none can be blamed.
  }
  if (told.failure().kind() == v1::Failure::EXCEPTION) throw Failed("{}", told.failure().message());

  v1::Candidate candidate;
  candidate.set_kernel(space_.kernels().front().kernel().name);
  candidate.set_kernel_key(space_.kernels().front().kernel().key);
  for (Built& built : *told.mutable_built()) {
    *candidate.mutable_config() = built.config().values();
    const std::optional<Point> point = space_.Find(candidate);
    if (!point) throw InvalidInput("{} was not to be built", FormatCandidate(candidate));
    built_[*point] = std::move(built);
  }
}

void CallerBuilds::Await(const std::vector<Point>& points) {
  for (const Point& point : points) Start(point);
  while (!std::ranges::all_of(points, [&](const Point& each) { return IsBuilt(each); })) Collect();
}

bool CallerBuilds::IsBuilt(const Point& point) const {
  return request_.build_threads() == 0 || built_.contains(point);
}

const CallerBuilds::Built& CallerBuilds::Of(const Point& point) const {
  return request_.build_threads() == 0 ? Built::default_instance() : built_.at(point);
}

}  // namespace warptune
