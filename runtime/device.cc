#include "runtime/device.h"

#include "base/digest.h"
#include "base/text.h"
#include "runtime/cpu/device.h"
#include "runtime/gpu/device.h"

namespace warptune {

std::unique_ptr<Device> OpenDevice(const std::string& id) {
  if (id == "cpu") return OpenCpu();
  const std::vector<std::string> parts = Split(id, ":");
  const auto ordinal = parts.size() == 2 ? ParseInteger(parts[1]) : std::nullopt;
  if (!ordinal) throw Unavailable("there is no device '{}'", id);
  return OpenGpu(GpuDriver(parts[0]), static_cast<int>(*ordinal));
}

std::string DeviceKey(const v1::Device& device) {
  if (device.backend() == "cpu") {
    const std::string model =
        KeyBuilder().Add("model", device.name()).AddEach("feature", device.features()).Finish();
    return fmt::format("cpu/{}/{}/{}t", device.arch(), model.substr(0, 12), device.units());
  }
  // Drivers and ECC settings move the reported memory by a few hundred MiB.
  constexpr uint64_t kStepGib = 4;
  const uint64_t gib = ((device.memory_bytes() >> 30) + kStepGib / 2) / kStepGib * kStepGib;
  return fmt::format("{}{}/{}/{}u/{}GiB", device.emulated() ? "emulated-" : "", device.backend(),
                     device.arch(), device.units(), gib);
}

}  // namespace warptune
