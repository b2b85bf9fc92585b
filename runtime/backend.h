#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/device.h"

namespace warptune {

// What a backend's driver found on this host.
struct Discovery {
  std::string driver;    // its path and version, for people
  int driver_major = 0;  // 0 if the backend needs no driver
  std::vector<v1::Device> devices;
};

// One way of running kernels. Code elsewhere asks for these traits, and never tests the name.
struct Backend {
  // These two live in the layers above, each behind one switch that has no default.
  enum class Compiler { kNvrtc, kHiprtc, kHost };      // tuner/worker/
  enum class LoadGauge { kNvml, kAmdgpu, kProcStat };  // server/background/

  std::string_view name;  // in manifests, in ids such as "cuda:0", and at the start of device keys

  // Kernels run in the process that launches them. So they share its memory, compete with the
  // compilers for cores, and are loaded as shared objects. There is one such device, with no
  // ordinal.
  bool is_host = false;
  // A device may be under MPS or in exclusive-process mode, and that can change at any time.
  bool has_sharing_modes = false;
  uint32_t max_grid_y_z = 0;
  v1::CacheMode usual_cache = v1::COLD;  // for a query that names none

  Compiler compiler;
  LoadGauge load_gauge;

  // These two throw Unavailable if there is no driver, or no such device.
  Discovery (*discover)();
  std::unique_ptr<Device> (*open)(int ordinal);

  // The rest of a device's key, after its backend and architecture.
  std::string (*kind_of)(const v1::Device& device);
};

// In the order of preference: the first that has a usable device gives the default one.
std::span<const Backend> Backends();
std::vector<std::string> BackendNames();

// Null if there is none of that name.
const Backend* FindBackend(std::string_view name);

// These two throw InvalidInput instead.
const Backend& GetBackend(std::string_view name);
inline const Backend& BackendOf(const v1::Device& device) { return GetBackend(device.backend()); }

}  // namespace warptune
