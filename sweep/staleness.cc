#include "sweep/staleness.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/device.h"
#include "server/query.h"

namespace warptune {

bool Staleness::IsStale(const v1::Result& result) {
  if (HasOtherToolchain(result.context())) return true;
  const KernelKeys* keys = KernelsOf(result.context());
  if (keys == nullptr) return false;
  const auto key = keys->find(result.candidate().kernel());
  return key == keys->end() || key->second != result.candidate().kernel_key();
}

bool Staleness::HasOtherToolchain(const v1::Context& context) {
  if (!devices_) devices_ = api_.ListDevices({});
  const auto device = std::ranges::find(devices_->devices(), context.device_key(), DeviceKey);
  return device != devices_->devices().end() && device->toolchain() != context.toolchain();
}

// The explanation of any one problem has the keys of all the template's kernels.
const Staleness::KernelKeys* Staleness::KernelsOf(const v1::Context& context) {
  const std::string& name = context.template_name();
  if (kernels_.contains(name)) return &kernels_[name];
  const std::optional<std::string> location = Locate(name);
  if (!location) return nullptr;

  v1::ExplainRequest request;
  *request.mutable_query() = QueryOf(context);
  request.mutable_query()->set_template_name(*location);
  try {
    const v1::ExplainResponse explained = api_.Explain(request);
    KernelKeys& keys = kernels_[name];
    for (const auto& kernel : explained.kernels()) keys[kernel.name()] = kernel.key();
    return &keys;
  } catch (const Error&) {
    return nullptr;  // It does not take this problem here, or the path is not for this caller.
  }
}

// A stored name can be another node's word, so it is never taken for a path.
std::optional<std::string> Staleness::Locate(const std::string& name) {
  if (paths_.contains(name)) return paths_[name];
  if (!installed_) installed_ = api_.ListTemplates({});
  const bool known =
      std::ranges::count(installed_->templates(), name, &v1::TemplateSummary::name) > 0;
  return known ? std::optional(name) : std::nullopt;
}

}  // namespace warptune
