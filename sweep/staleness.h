#pragma once

#include <map>
#include <optional>
#include <string>

#include "proto/api.h"

namespace warptune {

// Tells which stored winners are stale. It goes by the devices and templates of the service, which
// may be another host's, and asks for each only when it is first needed.
class Staleness {
 public:
  explicit Staleness(Api& api) : api_(api) {}

  // For a template that is neither built in nor installed. `name` is the one in its results.
  void AddTemplate(const std::string& name, const std::string& path) { paths_[name] = path; }

  // Whether its kernel has changed, or its kind of device has another toolchain now. A template or
  // a device that the service lacks tells nothing.
  bool IsStale(const v1::Result& result);

 private:
  using KernelKeys = std::map<std::string, std::string>;  // by the kernel's name

  bool HasOtherToolchain(const v1::Context& context);
  const KernelKeys* KernelsOf(const v1::Context& context);
  std::optional<std::string> Locate(const std::string& name);

  Api& api_;
  std::optional<v1::ListDevicesResponse> devices_;
  std::optional<v1::ListTemplatesResponse> installed_;
  std::map<std::string, std::string> paths_;
  std::map<std::string, KernelKeys> kernels_;  // by the template's name
};

}  // namespace warptune
