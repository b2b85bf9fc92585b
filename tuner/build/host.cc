#include "tuner/build/host.h"

#include <span>

#include "base/text.h"
#include "runtime/backend.h"
#include "runtime/cpu/info.h"
#include "tuner/build/blame.h"
#include "tuner/manifest/problem.h"

namespace warptune {
namespace {

constexpr double kProbeDeadlineS = 120;

struct GpuProfile {
  std::string_view name;
  uint32_t capability;  // 0 for AMD
  uint32_t units;
  uint32_t warp_size;
  uint32_t shared_kib;
  uint32_t l2_mib;
};

// The architectures that `compile --arch` knows. Units and L2 are those of a common card, and
// affect only which configuration is the default. They are as the driver counts: on RDNA a unit is
// two CUs, and on a chip of several dies L2 is one die's.
constexpr GpuProfile kGpuProfiles[] = {
    {"sm_70", 70, 80, 32, 96, 6},        {"sm_75", 75, 40, 32, 64, 4},
    {"sm_80", 80, 108, 32, 163, 40},     {"sm_86", 86, 82, 32, 99, 6},
    {"sm_89", 89, 128, 32, 99, 72},      {"sm_90", 90, 132, 32, 227, 50},
    {"sm_90a", 90, 132, 32, 227, 50},    {"sm_100", 100, 148, 32, 227, 126},
    {"sm_100a", 100, 148, 32, 227, 126}, {"sm_103", 103, 148, 32, 227, 126},
    {"sm_103a", 103, 148, 32, 227, 126}, {"sm_120", 120, 170, 32, 99, 96},
    {"sm_120a", 120, 170, 32, 99, 96},   {"gfx906", 0, 60, 64, 64, 4},
    {"gfx908", 0, 120, 64, 64, 8},       {"gfx90a", 0, 110, 64, 64, 8},
    {"gfx942", 0, 304, 64, 64, 4},       {"gfx950", 0, 256, 64, 160, 4},
    {"gfx1030", 0, 40, 32, 64, 4},       {"gfx1100", 0, 48, 32, 64, 6},
    {"gfx1201", 0, 32, 32, 64, 8},
};

v1::Device TypicalGpu(const GpuProfile& profile) {
  v1::Device gpu;
  gpu.set_backend(profile.capability > 0 ? "cuda" : "hip");
  gpu.set_arch(std::string(profile.name));
  gpu.set_capability(profile.capability);
  gpu.set_units(profile.units);
  gpu.set_warp_size(profile.warp_size);
  gpu.set_max_threads(1024);
  gpu.set_shared_bytes(profile.shared_kib << 10);
  gpu.set_l2_bytes(profile.l2_mib << 20);
  return gpu;
}

void RequireCompiler(const internal::BackendReport& report) {
  if (report.toolchain().empty()) {
    throw Unavailable("the {} backend has no compiler: {}", report.backend(), report.compiler());
  }
}

}  // namespace

std::vector<std::string> GpuArchs() { return NamesOf(std::span(kGpuProfiles)); }

const internal::BackendReport& Host::Probe(const std::string& backend, bool always_find_compiler) {
  const std::lock_guard lock(mutex_);
  if (const auto known = reports_.find({backend, always_find_compiler}); known != reports_.end()) {
    return known->second;
  }
  internal::Request request;
  request.mutable_probe()->set_backend(backend);
  request.mutable_probe()->set_always_find_compiler(always_find_compiler);
  const internal::Reply reply =
      CallDespiteKills([&] { return Worker(program_).Call(request, kProbeDeadlineS, {}); });
  if (reply.failure().kind() == v1::Failure::OUT_OF_MEMORY) {
    throw Unavailable("looking for the {} backend failed: {}", backend, reply.failure().message());
  }
  internal::BackendReport report = reply.report();
  if (reply.has_failure()) {
    report.set_backend(backend);
    report.set_driver("looking for it failed: " + reply.failure().message());
    report.set_compiler(report.driver());
  }
  return reports_[{backend, always_find_compiler}] = report;
}

internal::BackendReport Host::Report(const std::string& backend) {
  const internal::BackendReport& quick = Probe(backend, false);
  return quick.compiler().empty() ? Probe(backend, true) : quick;
}

std::vector<v1::Device> Host::Devices() {
  std::vector<v1::Device> devices;
  for (const std::string& backend : BackendNames()) {
    const internal::BackendReport& report = Probe(backend, false);
    if (report.toolchain().empty()) continue;
    devices.insert(devices.end(), report.devices().begin(), report.devices().end());
  }
  return devices;
}

v1::Device Host::Find(const std::string& name, bool needs_compiler) {
  const std::string wanted = Lower(Trim(name));
  for (const std::string& backend : BackendNames()) {
    if (!wanted.empty() && !wanted.starts_with(backend) && !wanted.starts_with("gpu-")) continue;
    const internal::BackendReport& report = Probe(backend, false);
    for (const v1::Device& device : report.devices()) {
      const bool first_usable =
          wanted.empty() && (BackendOf(device).is_host || !device.toolchain().empty());
      if (first_usable && BackendOf(device).is_host && !Environment("WARPTUNE_EMULATE").empty()) {
        throw InvalidInput("WARPTUNE_EMULATE gives no usable GPU; `warptune doctor` says why");
      }
      if (first_usable || wanted == backend || wanted == device.id() ||
          wanted == Lower(device.uuid())) {
        if (needs_compiler) RequireCompiler(report);
        return device;
      }
    }
  }
  std::vector<std::string> ids;
  for (const v1::Device& device : Devices()) ids.push_back(device.id());
  throw InvalidInput("there is no device '{}'; this host has {} (`warptune doctor` says why)", name,
                     ids.empty() ? "none" : Join(ids));
}

v1::Device Host::ForArch(const std::string& arch) {
  if (Lower(arch) == "cpu" || Lower(arch) == "native") return Find("cpu");
  std::optional<v1::Device> device = DescribeCpuLevel(Lower(arch));
  if (!device) {
    device = TypicalGpu(kGpuProfiles[FindName("arch", arch, GpuArchs())]);
  }
  const internal::BackendReport report = Report(device->backend());
  RequireCompiler(report);
  device->set_toolchain(report.toolchain());
  return *device;
}

}  // namespace warptune
