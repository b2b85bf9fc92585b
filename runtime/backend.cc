#include "runtime/backend.h"

#include <algorithm>

#include "base/digest.h"
#include "base/text.h"
#include "runtime/cpu/device.h"
#include "runtime/cpu/info.h"
#include "runtime/gpu/device.h"

namespace warptune {
namespace {

Discovery DiscoverGpus(const GpuDriver& driver) {
  const auto [major, minor] = driver.Version();
  Discovery found{fmt::format("{} ({}.{})", driver.path().native(), major, minor), major};
  for (int i = 0; i < driver.DeviceCount(); ++i) found.devices.push_back(driver.DescribeDevice(i));
  return found;
}

std::string KindOfGpu(const v1::Device& gpu) {
  // Drivers and ECC settings move the reported memory by a few hundred MiB.
  constexpr uint64_t kStepGib = 4;
  const uint64_t gib = ((gpu.memory_bytes() >> 30) + kStepGib / 2) / kStepGib * kStepGib;
  return fmt::format("{}u/{}GiB", gpu.units(), gib);
}

std::string KindOfCpu(const v1::Device& cpu) {
  const std::string model =
      KeyBuilder().Add("model", cpu.name()).AddEach("feature", cpu.features()).Finish();
  return fmt::format("{}/{}t", model.substr(0, 12), cpu.units());
}

constexpr Backend kTable[] = {
    {
        .name = "cuda",
        .has_sharing_modes = true,
        .max_grid_y_z = UINT16_MAX,
        .compiler = Backend::Compiler::kNvrtc,
        .load_gauge = Backend::LoadGauge::kNvml,
        .discover = [] { return DiscoverGpus(GpuDriver(gpu::Api::kCuda)); },
        .open = [](int ordinal) { return OpenGpu(GpuDriver(gpu::Api::kCuda), ordinal); },
        .kind_of = KindOfGpu,
    },
    {
        .name = "hip",
        .max_grid_y_z = UINT16_MAX,
        .compiler = Backend::Compiler::kHiprtc,
        .load_gauge = Backend::LoadGauge::kAmdgpu,
        .discover = [] { return DiscoverGpus(GpuDriver(gpu::Api::kHip)); },
        .open = [](int ordinal) { return OpenGpu(GpuDriver(gpu::Api::kHip), ordinal); },
        .kind_of = KindOfGpu,
    },
    {
        .name = "cpu",
        .is_host = true,
        .max_grid_y_z = INT32_MAX,
        .usual_cache = v1::WARM,
        .compiler = Backend::Compiler::kHost,
        .load_gauge = Backend::LoadGauge::kProcStat,
        .discover = [] { return Discovery{.driver = "built in", .devices = {DescribeCpu()}}; },
        .open = [](int /*ordinal*/) { return OpenCpu(); },
        .kind_of = KindOfCpu,
    },
};

}  // namespace

std::span<const Backend> Backends() { return kTable; }

std::vector<std::string> BackendNames() { return NamesOf(Backends()); }

const Backend* FindBackend(std::string_view name) {
  const Backend* found = std::ranges::find(kTable, name, &Backend::name);
  return found == std::end(kTable) ? nullptr : found;
}

const Backend& GetBackend(std::string_view name) {
  if (const Backend* backend = FindBackend(name)) return *backend;
  throw InvalidInput("there is no backend '{}'; there are {}", Printable(name),
                     Join(BackendNames()));
}

}  // namespace warptune
