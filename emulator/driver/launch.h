#pragma once

#include <optional>

#include "emulator/driver/model.h"
#include "emulator/driver/module.h"
#include "emulator/machine/grid.h"

namespace warptune::emulator {

// The arguments of cuLaunchKernel and cuLaunchKernelEx.
struct LaunchRequest {
  Dim3 grid, block;
  std::optional<Dim3> cluster;
  uint32_t dynamic_shared_bytes = 0;
  void** parameters = nullptr;
  void** extra = nullptr;
};

// Throws what the real driver would return for a launch over the device's or kernel's limits.
Launch PlanLaunch(const Kernel& kernel, const LaunchRequest& request, const Model& model);

}  // namespace warptune::emulator
