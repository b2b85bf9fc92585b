#pragma once

#include <cmath>
#include <functional>
#include <optional>

#include "tuner/search/domain.h"

namespace warptune {

// What is known of a configuration's launch before it is compiled.
struct LaunchSize {
  double waves;         // its blocks, over the device's units
  double threads;       // of a block
  double shared_bytes;  // of a block; 0 if only the compiler can tell

  // The share of the units' time that the blocks take up. The last wave leaves the rest idle.
  double fill() const { return waves / std::ceil(waves); }
};

// Gives nothing for a point whose launch is not known.
using LaunchOf = std::function<std::optional<LaunchSize>(const Point&)>;

// How far the point's launch is from those that usually do well on a GPU; 0 if it is not known.
double OddnessOf(const LaunchOf& launch_of, const Point& point);

}  // namespace warptune
