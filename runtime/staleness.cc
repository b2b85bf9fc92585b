#include "runtime/staleness.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "runtime/device.h"

namespace warptune {

bool Staleness::IsStale(const v1::Result& result) {
  return result.informed_by_revoked() || IsStale(result.context(), result.candidate());
}

bool Staleness::IsStale(const v1::Context& context, const v1::Candidate& candidate) {
  // Only its own program knows what has become of a function.
  return !context.function() && (HasOtherToolchain(context) || HasOtherKernel(context, candidate));
}

bool Staleness::HasOtherToolchain(const v1::Context& context) {
  if (!devices_) devices_ = api_.ListDevices({});
  const auto device = std::ranges::find(devices_->devices(), context.device_key(), DeviceKey);
  return device != devices_->devices().end() && device->toolchain() != context.toolchain();
}

// A stored name can be another node's word, so it is never taken for a path.
bool Staleness::HasOtherKernel(const v1::Context& context, const v1::Candidate& candidate) {
  if (!std::exchange(knows_installed_, true)) LearnKeys("");
  const KernelKeys& keys = kernels_[context.template_name()];
  if (keys.empty()) return false;
  const auto key = keys.find(candidate.kernel());
  return key == keys.end() || key->second != candidate.kernel_key();
}

void Staleness::LearnKeys(const std::string& path) try {
  v1::ListTemplatesRequest request;
  request.set_template_path(path);
  const v1::ListTemplatesResponse listed = api_.ListTemplates(request);
  for (const v1::TemplateSummary& each : listed.templates()) {
    kernels_.try_emplace(each.name(), each.kernel_keys());
  }
} catch (const Error& error) {
  // The template may be gone, or its path may not be for this caller.
  if (error.code() != Error::Code::kInvalidInput && error.code() != Error::Code::kDenied) throw;
}

}  // namespace warptune
