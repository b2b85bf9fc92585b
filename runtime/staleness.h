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

  // For a template that is neither built in nor installed.
  void AddTemplate(const std::string& path) { LearnKeys(path); }

  // Whether its kernel has changed, or its kind of device has another toolchain now. A template or
  // a device that the service lacks tells nothing.
  bool IsStale(const v1::Context& context, const v1::Candidate& candidate);
  bool IsStale(const v1::Result& result);  // or a revoked node has informed it

 private:
  using KernelKeys = google::protobuf::Map<std::string, std::string>;  // by the kernel's name

  bool HasOtherToolchain(const v1::Context& context);
  bool HasOtherKernel(const v1::Context& context, const v1::Candidate& candidate);

  // Of the template at this path, or of all installed ones if it is empty.
  void LearnKeys(const std::string& path);

  Api& api_;
  std::optional<v1::ListDevicesResponse> devices_;
  bool knows_installed_ = false;
  std::map<std::string, KernelKeys> kernels_;  // by the template's name
};

}  // namespace warptune
