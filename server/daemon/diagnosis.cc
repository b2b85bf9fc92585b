#include "base/text.h"
#include "runtime/backend.h"
#include "server/daemon/control.h"
#include "tuner/build/compile_pool.h"
#include "tuner/build/staging.h"
#include "tuner/measure/sharing.h"

namespace warptune {
namespace {

// Empty if it works. The pool is not used, since its cache would hide a broken compiler.
std::string WhyCompilingFails(Host& host, const internal::BackendReport& report) try {
  const v1::Device& device = report.devices(0);
  const Recipe recipe{.backend = device.backend(),
                      .arch = device.arch(),
                      .before = BackendOf(device).is_host
                                    ? "extern \"C\" void empty() {}\n"
                                    : "extern \"C\" __global__ void empty() {}\n",
                      .sources = std::make_shared<const Snapshot>()};
  const TemporaryDirectory staging;
  internal::Request request;
  *request.mutable_compile() = StageBuild(recipe, fs::absolute(staging.path()));
  request.mutable_compile()->set_compiler(report.compiler());
  const internal::Reply reply = Worker(host.program()).Call(request, kDefaultCompileTimeoutS, {});
  return reply.has_failure() ? reply.failure().message() : "";
} catch (const std::runtime_error& error) {
  return error.what();
}

std::string WhyOff(Host& host, const internal::BackendReport& report) {
  if (report.toolchain().empty()) {
    return report.devices().empty() ? "no device and no compiler" : "no compiler";
  }
  if (report.devices().empty()) return "no device; `compile --arch` works";
  const std::string failure = WhyCompilingFails(host, report);
  return failure.empty() ? "" : "compiling fails: " + Printable(Trim(failure), 500);
}

// A GPU's mode can have changed since it was probed.
void ReadSharing(Host& host, v1::BackendState& state) {
  if (state.devices().empty() || !GetBackend(state.backend()).has_sharing_modes) return;
  Worker worker(host.program());
  for (v1::Device& device : *state.mutable_devices()) {
    const internal::Reply reply = AskSharing(worker, device, {});
    if (reply.has_failure()) throw Unavailable("{}: {}", device.id(), reply.failure().message());
    device.set_sharing(reply.sharing());
    const std::string limits = DescribeSharing(device, device.sharing());
    if (!limits.empty()) (*state.mutable_sharing())[device.id()] = limits;
  }
}

}  // namespace

v1::DiagnoseResponse DiagnoseHost(Host& host) {
  v1::DiagnoseResponse response;
  for (const std::string& backend : BackendNames()) {
    const internal::BackendReport report = host.Report(backend);
    v1::BackendState& state = *response.add_backends();
    state.set_backend(backend);
    state.set_driver(report.driver());
    state.set_compiler(report.compiler());
    state.set_toolchain(report.toolchain());
    *state.mutable_devices() = report.devices();
    state.set_trouble(WhyOff(host, report));
    try {
      ReadSharing(host, state);
    } catch (const Error& error) {
      state.set_trouble("the driver fails: " + Printable(error.what(), 500));
    }
  }
  return response;
}

}  // namespace warptune
