// Entry points for modules and launches.
#include "emulator/driver/entry.h"

namespace warptune::emulator {

// The layouts of CUlaunchAttribute and CUlaunchConfig.
struct LaunchAttribute {
  int id;
  alignas(8) Dim3 value;  // A cluster's size, or a flag in `x`.
  std::array<char, 52> other_values;
};
static_assert(sizeof(LaunchAttribute) == 72);

struct LaunchConfig {
  Dim3 grid, block;
  unsigned dynamic_shared_bytes;
  Handle stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};
static_assert(sizeof(LaunchConfig) == 56);

namespace {

void ApplyLaunchAttribute(const LaunchAttribute& attribute, LaunchRequest& request) {
  constexpr int kClusterDimension = 4, kOverlapsPrevious = 6;
  // Padding, and hints about caches, placement and priority.
  constexpr int kHints[] = {0, 1, 5, 8};
  if (attribute.id == kClusterDimension) {
    request.cluster = attribute.value;
  } else if (attribute.id == kOverlapsPrevious) {
    request.overlaps = attribute.value.x != 0;
  } else if (std::ranges::count(kHints, attribute.id) == 0) {
    Fail(Status::kNotSupported, "the emulator cannot run a launch with attribute %d", attribute.id);
  }
}

LaunchRequest RequestOf(const LaunchConfig& config) {
  LaunchRequest request{.grid = config.grid,
                        .block = config.block,
                        .dynamic_shared_bytes = config.dynamic_shared_bytes};
  for (unsigned i = 0; i < config.attribute_count; ++i) {
    ApplyLaunchAttribute((&NotNull(config.attributes))[i], request);
  }
  return request;
}

}  // namespace

WARPTUNE_EXPORT Status cuModuleLoadData(Handle* module, const char* image) {
  return InContext([&](Device& device, Context& context) {
    Handle& result = NotNull(module);
    context.CheckUnsafeCall("cuModuleLoadData");
    result =
        context.modules().Add(device.NewHandle(), &NotNull(image), device.model, context.memory());
  });
}

WARPTUNE_EXPORT Status cuModuleUnload(Handle module) {
  return InContext([&](Device&, Context& context) {
    context.CheckUnsafeCall("cuModuleUnload");
    context.modules().Remove(module);
  });
}

WARPTUNE_EXPORT Status cuModuleGetFunction(Handle* function, Handle module, const char* name) {
  return InContext(module, [&](Device&, Context& context) {
    NotNull(function) = module + 1 + context.modules().At(module).FindKernel(&NotNull(name));
  });
}

WARPTUNE_EXPORT Status cuModuleGetGlobal_v2(uint64_t* address, size_t* bytes, Handle module,
                                            const char* name) {
  return InContext(module, [&](Device&, Context& context) {
    const Extent variable = context.modules().At(module).FindVariable(&NotNull(name));
    if (address != nullptr) *address = variable.offset;
    if (bytes != nullptr) *bytes = variable.bytes;
  });
}

WARPTUNE_EXPORT Status cuFuncGetAttribute(int* value, int attribute, Handle function) {
  return InContext(function, [&](Device& device, Context& context) {
    NotNull(value) = context.FindKernel(function).Attribute(attribute, device.model);
  });
}

WARPTUNE_EXPORT Status cuFuncSetAttribute(Handle function, int attribute, int value) {
  return InContext(function, [&](Device& device, Context& context) {
    context.FindKernel(function).SetAttribute(attribute, value, device.model);
  });
}

WARPTUNE_EXPORT Status cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Handle function,
                                                                   int threads,
                                                                   size_t dynamic_shared_bytes) {
  return InContext(function, [&](Device& device, Context& context) {
    NotNull(blocks) = BlocksPerMultiprocessor(context.FindKernel(function), threads,
                                              dynamic_shared_bytes, device.model);
  });
}

WARPTUNE_EXPORT Status cuOccupancyMaxActiveClusters(int* clusters, Handle function,
                                                    const LaunchConfig* config) {
  return InContext(function, [&](Device& device, Context& context) {
    NotNull(clusters) =
        ResidentClusters(context.FindKernel(function), RequestOf(NotNull(config)), device.model);
  });
}

WARPTUNE_EXPORT Status cuLaunchKernelEx(const LaunchConfig* config, Handle function,
                                        void** parameters, void** extra) {
  return InContext([&](Device&, Context& context) {
    LaunchRequest request = RequestOf(NotNull(config));
    request.parameters = parameters;
    request.extra = extra;
    const Launch launch = PlanLaunch(context.FindKernel(function), request, context.model());
    const Handle stream = config->stream;
    context.Submit(stream, [=](Context& later) { later.Run(stream, function, launch); });
  });
}

WARPTUNE_EXPORT Status cuLaunchKernel(Handle function, unsigned grid_x, unsigned grid_y,
                                      unsigned grid_z, unsigned block_x, unsigned block_y,
                                      unsigned block_z, unsigned dynamic_shared_bytes,
                                      Handle stream, void** parameters, void** extra) {
  const LaunchConfig config{
      {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, dynamic_shared_bytes, stream};
  return cuLaunchKernelEx(&config, function, parameters, extra);
}

}  // namespace warptune::emulator
