#pragma once

#include "tuner/search/launch_size.h"
#include "tuner/search/space.h"

namespace warptune {

// Nothing if it has no blocks, threads or units.
std::optional<LaunchSize> ToLaunchSize(const v1::LaunchSize& launch);

// How the point would launch, by its manifest or its caller's word. Of several steps, the main one
// is that with the most shared memory, and then the most threads. It is empty if that is not known,
// as it may not be for a point that is not legal.
v1::LaunchSize LaunchAt(const Space& space, const Point& point);

// Empty for a function whose caller has told of no launches. The space must outlive it.
LaunchOf LaunchesIn(const Space& space);

// Whether a block of that size is within the device's limits.
bool Fits(const LaunchSize& launch, const v1::Device& device);

}  // namespace warptune
