#include "runtime/device.h"

#include "base/text.h"
#include "runtime/backend.h"

namespace warptune {
namespace {

constexpr std::string_view kEmulated = "emulated-";

}  // namespace

std::unique_ptr<Device> OpenDevice(const std::string& id) {
  const std::vector<std::string> parts = Split(id, ":");
  const Backend* backend = parts.empty() ? nullptr : FindBackend(parts[0]);
  if (backend != nullptr && backend->is_host && parts.size() == 1) return backend->open(0);
  const auto ordinal = parts.size() == 2 ? ParseInteger(parts[1]) : std::nullopt;
  if (backend == nullptr || backend->is_host || !ordinal) {
    throw Unavailable("there is no device '{}'", id);
  }
  return backend->open(static_cast<int>(*ordinal));
}

std::string DeviceKey(const v1::Device& device) {
  return fmt::format("{}{}/{}/{}", device.emulated() ? kEmulated : "", device.backend(),
                     device.arch(), BackendOf(device).kind_of(device));
}

std::string_view BackendInKey(std::string_view device_key) {
  if (device_key.starts_with(kEmulated)) device_key.remove_prefix(kEmulated.size());
  return device_key.substr(0, device_key.find('/'));
}

}  // namespace warptune
