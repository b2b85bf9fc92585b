#include "tuner/measure/sharing.h"

#include <algorithm>

#include "base/text.h"
#include "runtime/backend.h"

namespace warptune {
namespace {

constexpr double kAnswerDeadlineS = 120;
constexpr const char* kDedicated = "WARPTUNE_DEDICATED_GPUS";

bool IsDedicated(const v1::Device& device) {
  return std::ranges::any_of(Split(Lower(Environment(kDedicated)), ","), [&](const auto& name) {
    return name == "all" || name == device.id() || name == Lower(device.uuid());
  });
}

}  // namespace

internal::Reply AskSharing(Worker& worker, const v1::Device& device, const std::stop_token& stop) {
  if (!BackendOf(device).has_sharing_modes) return {};
  internal::Request request;
  request.mutable_ask_sharing()->set_device(device.id());
  return worker.Call(request, kAnswerDeadlineS, stop);
}

void RequireSafeToKill(const v1::Device& device, v1::Device::Sharing sharing) {
  if (sharing != v1::Device::MPS || IsDedicated(device)) return;
  throw Unavailable(
      "{0} is shared through MPS, where stopping a faulty kernel can corrupt the other clients. "
      "Tune on a GPU without MPS; or, if nothing else uses this one, set {1}={0} (for the daemon, "
      "if there is one)",
      device.id(), kDedicated);
}

void RequireSafeForBackground(const v1::Device& device, const WorkerProgram& program,
                              const std::stop_token& stop) {
  if (!BackendOf(device).has_sharing_modes) return;
  Worker worker(program);
  const internal::Reply reply = AskSharing(worker, device, stop);
  if (reply.has_failure()) throw Unavailable("{}: {}", device.id(), reply.failure().message());
  if (reply.sharing() == v1::Device::SHARING_UNSPECIFIED) return;
  throw Unavailable("{} is {}", device.id(), DescribeSharing(device, reply.sharing()));
}

std::string DescribeSharing(const v1::Device& device, v1::Device::Sharing sharing) {
  if (sharing == v1::Device::EXCLUSIVE_PROCESS) {
    return "in exclusive-process mode: nothing runs in the background, and tuning works only while "
           "no other process has it open";
  }
  if (sharing != v1::Device::MPS) return "";
  return fmt::format(
      "shared through MPS: nothing runs in the background, and tuning is {} {} names it",
      IsDedicated(device) ? "allowed since" : "refused unless", kDedicated);
}

}  // namespace warptune
