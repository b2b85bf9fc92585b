// The one entry point that NVIDIA's driver lacks: a launch on the caller's own memory.
#include <atomic>

#include "emulator/driver/entry.h"

namespace warptune::emulator {

// client/python/warptune/triton/_emulator.py has the same layout.
struct HostLaunch {
  Dim3 grid, block, cluster;
  uint32_t dynamic_shared_bytes;
  bool overlaps, cooperative;
  void** parameters;
  // Called for an address that is in no allocation. It may fill in `range` with memory that stays
  // valid until the launch returns, and may not call the driver.
  void (*find)(uint64_t address, GlobalMemory::Range* range);
  uint64_t max_instructions;
  const std::atomic<bool>* cancelled;
};
static_assert(sizeof(HostLaunch) == 80);

namespace {

Launch PlanHostLaunch(const Kernel& kernel, const HostLaunch& host, const Model& model) {
  LaunchRequest request{.grid = host.grid,
                        .block = host.block,
                        .dynamic_shared_bytes = host.dynamic_shared_bytes,
                        .overlaps = host.overlaps,
                        .parameters = host.parameters};
  if (host.cluster.count() != 1) request.cluster = host.cluster;
  Launch launch = PlanLaunch(kernel, request, model);
  if (host.cooperative && launch.clusters().count() > launch.resident_clusters) {
    Fail(Status::kInvalidValue,
         "launch over the device's limits: kernel %s is cooperative, and only %lu blocks of its "
         "grid fit on the device",
         kernel.program.kernel().name.c_str(), launch.resident_clusters * launch.cluster.count());
  }
  launch.max_instructions = host.max_instructions;
  launch.cancelled = host.cancelled;
  return launch;
}

}  // namespace

// Runs a kernel to its end. A finding is this call's own error, and leaves the context sound.
WARPTUNE_EXPORT Status cuEmulatorLaunchOnHost(Handle function, const HostLaunch* host,
                                              uint64_t* cycles) {
  return InContext(function, [&](Device&, Context& context) {
    Launch launch = PlanHostLaunch(context.FindKernel(function), NotNull(host), context.model());
    const uint64_t start = context.cycle();
    context.memory().UseHostMemory([host](uint64_t address) {
      GlobalMemory::Range range;
      host->find(address, &range);
      return range;
    });
    try {
      context.Run(0, function, std::move(launch));
    } catch (...) {
      context.memory().UseHostMemory(nullptr);
      throw;
    }
    context.memory().UseHostMemory(nullptr);
    NotNull(cycles) = context.cycle() - start;
    if (const std::optional<Error> finding = context.TakeFinding()) throw Error(*finding);
  });
}

}  // namespace warptune::emulator
