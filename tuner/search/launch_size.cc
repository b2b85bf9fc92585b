#include "tuner/search/launch_size.h"

#include <algorithm>

namespace warptune {
namespace {

// Fewer threads hide too little latency, and more leave each too few registers.
constexpr double kFewestUsualThreads = 128, kMostUsualThreads = 256;
// Beyond this the device is full anyway, and larger blocks would share more of their loads.
constexpr double kMostUsualWaves = 8;

double DoublingsOutside(double value, double least, double most) {
  return std::abs(std::log2(value / std::clamp(value, least, most)));
}

}  // namespace

double OddnessOf(const LaunchOf& launch_of, const Point& point) {
  const std::optional<LaunchSize> launch = launch_of ? launch_of(point) : std::nullopt;
  if (!launch) return 0;
  return 0.5 * DoublingsOutside(launch->fill(), 1, 1) +
         0.5 * DoublingsOutside(launch->threads, kFewestUsualThreads, kMostUsualThreads) +
         0.2 * DoublingsOutside(launch->waves, 0, kMostUsualWaves);
}

}  // namespace warptune
