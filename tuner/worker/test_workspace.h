#pragma once

#include "runtime/layout.h"

namespace warptune {

// A plan's scratch memory, with guard zones around each part.
class TestWorkspace {
 public:
  TestWorkspace(Device& device, const v1::LaunchPlan& plan, const Scope& scope);

  std::byte* data() const { return memory_.get(); }

  // Its contents become NaN, so a kernel that counts on them fails.
  void Reset();

  // Throws a KernelError if a guard zone has changed.
  void CheckBounds();

 private:
  void RequireUntouched(int64_t from, int64_t to);

  Device& device_;
  WorkspaceLayout layout_;
  Allocation memory_;
};

}  // namespace warptune
