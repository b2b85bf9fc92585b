#include "tuner/search/launches.h"

#include <algorithm>

namespace warptune {
namespace {

uint64_t ProductOf(const std::vector<Formula>& sizes, const Scope& scope) {
  double product = 1;
  for (const Formula& size : sizes) product *= static_cast<double>(size.EvaluateInteger(scope));
  return static_cast<uint64_t>(std::clamp(product, 0.0, 0x1p62));
}

v1::LaunchSize MainLaunch(const Kernel& kernel, const Scope& scope) try {
  const auto rank = [](const v1::LaunchSize& launch) {
    return std::pair(launch.shared_bytes(),
                     static_cast<double>(launch.blocks()) * launch.threads());
  };
  v1::LaunchSize main;
  for (const StepSpec& step : kernel.steps) {
    if (step.prepares || (step.when && !step.when->Holds(scope))) continue;
    v1::LaunchSize launch;
    launch.set_blocks(ProductOf(step.grid, scope));
    launch.set_threads(ProductOf(step.block, scope));
    if (step.shared_bytes) {
      launch.set_shared_bytes(std::max<int64_t>(step.shared_bytes->EvaluateInteger(scope), 0));
    }
    if (rank(launch) > rank(main)) main = std::move(launch);
  }
  return main;
} catch (const Error&) {
  return {};  // If the point is ever planned, that will report it.
}

}  // namespace

std::optional<LaunchSize> ToLaunchSize(const v1::LaunchSize& launch) {
  if (launch.blocks() == 0 || launch.threads() == 0 || launch.units() == 0) return std::nullopt;
  return LaunchSize{static_cast<double>(launch.blocks()) / launch.units(),
                    static_cast<double>(launch.threads()),
                    static_cast<double>(launch.shared_bytes())};
}

v1::LaunchSize LaunchAt(const Space& space, const Point& point) {
  const Problem& problem = space.problem();
  const KernelSpace& kernel = space.kernels()[point.kernel];
  const Scope scope = kernel.Bind(point.digits);
  v1::LaunchSize launch = problem.told_launches() != nullptr
                              ? problem.told_launches()->Of(scope)
                              : MainLaunch(space.kernel(point.kernel), scope);
  if (launch.blocks() > 0) launch.set_units(problem.device().units());
  return launch;
}

LaunchOf LaunchesIn(const Space& space) {
  if (space.problem().source().function && space.problem().told_launches() == nullptr) return {};
  return [&space](const Point& point) { return ToLaunchSize(LaunchAt(space, point)); };
}

bool Fits(const LaunchSize& launch, const v1::Device& device) {
  return launch.threads <= device.max_threads() &&
         launch.shared_bytes <= static_cast<double>(device.shared_bytes());
}

}  // namespace warptune
