#include "runtime/gpu/driver.h"

#include <link.h>

#include "base/text.h"
#include "runtime/device.h"

namespace warptune {
namespace {

// The name that NVRTC takes for a compute capability such as 90.
std::string CudaArch(int capability) {
  // The suffix unlocks the instructions that belong to that one chip, such as wgmma.
  return fmt::format("sm_{}{}", capability, capability >= 90 ? "a" : "");
}

// The HIP runtime that this process loaded last; empty if it has none. PyTorch brings its own, and
// a second would know nothing of the first one's memory and streams.
std::string LoadedHipRuntime() {
  const auto visit = [](dl_phdr_info* library, size_t /*size*/, void* found) {
    if (fs::path(library->dlpi_name).filename().native().starts_with("libamdhip64")) {
      *static_cast<std::string*>(found) = library->dlpi_name;
    }
    return 0;
  };
  std::string found;
  dl_iterate_phdr(visit, &found);
  return found;
}

std::vector<std::string> DriverPaths(gpu::Api api, const fs::path& prefix) {
  if (api == gpu::Api::kHip) {
    std::string chosen = Environment("WARPTUNE_HIP_DRIVER");
    if (chosen.empty()) chosen = LoadedHipRuntime();
    return chosen.empty() ? RocmLibraryPaths("amdhip64") : std::vector{chosen};
  }
  if (!Environment("WARPTUNE_EMULATE").empty()) {
    const std::string chosen = Environment("WARPTUNE_EMULATOR");
    return {chosen.empty() ? (prefix / "lib/libwarptune_emulator.so").native() : chosen};
  }
  const std::string chosen = Environment("WARPTUNE_CUDA_DRIVER");
  return {chosen.empty() ? "libcuda.so.1" : chosen};
}

std::string FormatUuid(const std::array<unsigned char, 16>& bytes) {
  std::string uuid = "GPU";
  for (size_t i = 0; i < bytes.size(); ++i) {
    const bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
    uuid += fmt::format("{}{:02x}", starts_group ? "-" : "", bytes[i]);
  }
  return uuid;
}

bool IsUnderMps(const GpuDriver& driver, int handle) {
  int enabled = 0;
  if (driver.device_attribute(&enabled, gpu::kMpsEnabled, handle) == 0) return enabled != 0;
  // Before CUDA 12.3 a driver does not tell. It joins MPS if it finds the control daemon's socket.
  const std::string chosen = Environment("CUDA_MPS_PIPE_DIRECTORY");
  std::error_code ignored;
  return fs::exists(fs::path(chosen.empty() ? "/tmp/nvidia-mps" : chosen) / "control", ignored);
}

v1::Failure::Kind FailureKindOf(int status) {
  if (status == gpu::kOutOfMemory) return v1::Failure::OUT_OF_MEMORY;
  if (status == gpu::kLaunchTimeout) return v1::Failure::TIMEOUT;
  // The codes in this range are faults of a running kernel, and poison the context.
  const bool fault = status >= gpu::kIllegalAddress && status <= gpu::kLaunchFailed;
  return fault && status != gpu::kOutOfResources ? v1::Failure::CRASH : v1::Failure::LAUNCH_ERROR;
}

}  // namespace

GpuDriver::GpuDriver(gpu::Api api, const fs::path& prefix)
    : api_(api), library_(DriverPaths(api, prefix)) {
#define X(member, cuda, hip, ...) library_.Bind(is_cuda() ? #cuda : #hip, member);
  WARPTUNE_GPU_FUNCTIONS(X)
#undef X
#define X(member, symbol, ...) library_.Bind(#symbol, member);
  if (is_cuda()) {
    WARPTUNE_CUDA_FUNCTIONS(X)
  } else {
    WARPTUNE_HIP_FUNCTIONS(X)
  }
#undef X
  if (const int status = init(0)) {
    throw Unavailable("{} does not start: {}", library_.path().native(), ErrorText(status));
  }
}

std::pair<int, int> GpuDriver::Version() const {
  int version = 0;
  Check(driver_version(&version));
  if (is_cuda()) return {version / 1000, version % 1000 / 10};
  return {version / 10'000'000, version / 100'000 % 100};
}

int GpuDriver::DeviceCount() const {
  int count = 0;
  return device_count(&count) == 0 ? count : 0;
}

v1::Device GpuDriver::DescribeDevice(int ordinal) const {
  if (ordinal < 0 || ordinal >= DeviceCount()) {
    throw Unavailable("there is no device '{}:{}'", backend(), ordinal);
  }
  int handle = 0;
  Check(device_get(&handle, ordinal));
  const auto get = [&](gpu::Attribute attribute) {
    int value = 0;
    Check(device_attribute(&value, is_cuda() ? attribute.cuda : attribute.hip, handle));
    return value;
  };
  char name[256] = {};
  std::array<unsigned char, 16> uuid{};
  size_t memory_bytes = 0;
  Check(device_name(name, sizeof name - 1, handle));
  Check(device_uuid(uuid.data(), handle));
  Check(device_memory(&memory_bytes, handle));

  v1::Device device;
  device.set_id(fmt::format("{}:{}", backend(), ordinal));
  device.set_backend(backend());
  device.set_name(Printable(name));
  device.set_uuid(FormatUuid(uuid));
  device.set_emulated(device.name().starts_with("Emulated "));
  device.set_memory_bytes(memory_bytes);
  device.set_units(get(gpu::kUnits));
  device.set_warp_size(get(gpu::kWarpSize));
  device.set_max_threads(get(gpu::kMaxThreads));
  device.set_shared_bytes(get(gpu::kSharedBytes));
  device.set_l2_bytes(get(gpu::kL2Bytes));
  if (is_cuda()) {
    const int capability =
        10 * get({.cuda = gpu::kCapabilityMajor}) + get({.cuda = gpu::kCapabilityMinor});
    device.set_capability(capability);
    device.set_arch(CudaArch(capability));
    // With both, it is MPS's server that has the device to itself, and its clients share it.
    if (IsUnderMps(*this, handle)) {
      device.set_sharing(v1::Device::MPS);
    } else if (get({.cuda = gpu::kComputeMode}) == gpu::kExclusiveProcess) {
      device.set_sharing(v1::Device::EXCLUSIVE_PROCESS);
    }
  } else {
    gpu::HipProperties properties{};
    Check(device_properties(&properties, handle));
    // "gfx90a:sramecc+:xnack-". Code built for the bare name runs with any of those settings.
    const std::string_view arch = properties.arch;
    device.set_arch(std::string(arch.substr(0, arch.find(':'))));
  }
  return device;
}

void GpuDriver::Check(int status) const {
  if (status != 0) throw KernelError(FailureKindOf(status), ErrorText(status));
}

std::string GpuDriver::ErrorText(int status) const {
  const char* text = nullptr;
  if (is_cuda()) {
    cuda_error_string(status, &text);
  } else {
    text = hip_error_string(status);
  }
  return fmt::format("{} ({} error {})", text == nullptr ? "unknown" : text, backend(), status);
}

std::vector<std::string> RocmLibraryPaths(const std::string& name) {
  const std::string root = Environment("ROCM_PATH");
  const fs::path folder = fs::path(root.empty() ? "/opt/rocm" : root) / "lib";
  std::vector<std::string> paths;
  for (const fs::path& place : {folder, fs::path()}) {
    for (const int major : {7, 6, 5})
      paths.push_back(place / fmt::format("lib{}.so.{}", name, major));
  }
  return paths;
}

}  // namespace warptune
