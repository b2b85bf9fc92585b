#include "tuner/worker/test_workspace.h"

#include <algorithm>
#include <map>

#include "runtime/backend.h"
#include "runtime/cpu/device.h"
#include "tuner/worker/test_buffer.h"

namespace warptune {
namespace {

constexpr uint8_t kGuardByte = 0x3c;

}  // namespace

TestWorkspace::TestWorkspace(Device& device, const v1::LaunchPlan& plan, const Scope& scope)
    : device_(device),
      layout_(WorkspaceLayout::Of(plan, scope, GuardBytes(device.info()))),
      memory_(device.Allocate(layout_.bytes)) {
  if (BackendOf(device.info()).is_host && layout_.scratch_bytes < layout_.bytes) {
    PreferHugePages(data(), layout_.bytes);  // as a client does
  }
}

void TestWorkspace::Reset() {
  device_.Fill(data(), kGuardByte, layout_.bytes);
  for (size_t i = 0; i < layout_.sizes.size(); ++i) {
    if (layout_.sizes[i] > 0) device_.Fill(data() + layout_.offsets[i], 0xff, layout_.sizes[i]);
  }
}

void TestWorkspace::CheckBounds() {
  std::map<int64_t, int64_t> parts;
  for (size_t i = 0; i < layout_.sizes.size(); ++i) {
    if (layout_.sizes[i] > 0) parts[layout_.offsets[i]] = layout_.sizes[i];
  }
  int64_t checked = 0;
  for (const auto& [offset, bytes] : parts) {
    RequireUntouched(checked, offset);
    checked = offset + bytes;
  }
  RequireUntouched(checked, layout_.bytes);
}

void TestWorkspace::RequireUntouched(int64_t from, int64_t to) {
  std::vector<std::byte> guard(to - from);
  device_.Download(guard, data() + from);
  if (std::ranges::count(guard, std::byte{kGuardByte}) != to - from) {
    throw KernelError(v1::Failure::OUT_OF_BOUNDS, "wrote outside its workspace");
  }
}

}  // namespace warptune
