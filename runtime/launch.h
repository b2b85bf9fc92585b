#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/device.h"
#include "runtime/layout.h"

namespace warptune {

// What a caller supplies for a launch.
struct Bindings {
  Scope scope;                                // the shape, and the scalars without a `value`
  std::map<std::string, std::byte*> buffers;  // device addresses, by argument name
  std::byte* workspace = nullptr;             // WorkspaceLayout::bytes, 256-byte aligned
  int64_t workspace_gap_bytes = 0;
};

// A plan bound to one shape and one set of buffers. The tuner and its clients both launch through
// this, so what was measured is what is served. The device, the module and the memory must outlive
// it.
class Launch {
 public:
  // Throws InvalidInput if a guard fails, or a buffer is missing or misaligned; and a KernelError
  // if the device cannot take the launch.
  Launch(Device& device, Module& module, const v1::LaunchPlan& plan, const Bindings& bindings);
  Launch(const Launch&) = delete;
  Launch(Launch&&) = default;

  // Neither allocates nor synchronises.
  void Enqueue();

 private:
  struct BoundStep {
    void* function;
    Geometry geometry;
    std::vector<void*> arguments;  // into slots_
  };

  Device& device_;
  std::vector<TensorMap> slots_;  // one for each argument, of the largest kind
  std::vector<std::span<std::byte>> zeroed_;
  std::vector<std::pair<std::span<std::byte>, const std::byte*>> constants_;  // to, from
  std::vector<BoundStep> steps_;
};

}  // namespace warptune
