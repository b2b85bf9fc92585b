#include "server/predicted_space.h"

#include "tuner/search/launches.h"

namespace warptune {

PredictedSpace PredictedSpaceOf(const Space& space, std::optional<Point> usual,
                                bool whole_if_small) {
  PredictedSpace predicted{space.problem().context(), LegendsOf(space, /*with_defaults=*/false),
                           LaunchesIn(space), [&space](const Point& point) {
                             return space.kernels()[point.kernel].Broken(point.digits) == nullptr;
                           }};
  predicted.usual = std::move(usual);
  double size = 0;  // at most; counting would take too long for a lookup
  for (const KernelSpace& kernel : space.kernels()) {
    const std::optional<ConfigList>& listed = kernel.kernel().listed;
    size += listed ? static_cast<double>(listed->configs.size()) : kernel.volume();
  }
  if (!whole_if_small || size > kMostRankedWhole) return predicted;
  for (uint32_t kernel = 0; kernel < space.kernels().size(); ++kernel) {
    space.kernels()[kernel].Enumerate([&](const KernelSpace::Digits& digits) {
      predicted.suggested.push_back({kernel, digits});
      return true;
    });
  }
  return predicted;
}

}  // namespace warptune
