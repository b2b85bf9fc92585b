#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "expr/expression.h"
#include "runtime/device.h"

namespace warptune {

// In bytes. No kernel gains from a buffer that is aligned to more.
inline constexpr uint32_t kFullAlignment = 16;
inline constexpr int64_t kWorkspaceAlignment = 256;

// Where a buffer's elements lie.
struct BufferLayout {
  const DType* dtype;
  std::vector<int64_t> dims;
  std::vector<int64_t> strides;  // in elements
  int64_t bytes;                 // from the first element to the end of the last

  // Throws InvalidInput if a dimension or a stride is negative, or the size overflows.
  static BufferLayout Of(const v1::Argument& argument, const Scope& scope);

  // Calls `visit(offset)` with each element's byte offset, in row-major order.
  template <class Visit>
  void ForEachElement(const Visit& visit, size_t axis = 0, int64_t offset = 0) const {
    if (dims.empty()) {
      visit(offset);
      return;
    }
    const int64_t step = strides[axis] * dtype->bytes;
    const bool innermost = axis + 1 == dims.size();
    for (int64_t i = 0; i < dims[axis]; ++i, offset += step) {
      innermost ? visit(offset) : ForEachElement(visit, axis + 1, offset);
    }
  }
};

// A buffer as stretches of elements with no gap inside them. A dense buffer has one.
struct BufferRuns {
  BufferLayout starts;  // each of its elements is the first of a run
  int64_t bytes;        // of each run

  static BufferRuns Of(BufferLayout layout);
};

// Whether it is a buffer that the caller passes.
bool IsCallerBuffer(const v1::Argument& argument);

// Whether it is a scalar that the caller passes.
bool IsCallerScalar(const v1::Argument& argument);

// How many bytes a kernel gets for a scalar, or for a buffer's address.
uint32_t WordBytes(const v1::Argument& argument);

// The evaluated sizes of a step; nothing if it is skipped, or its grid is empty.
std::optional<Geometry> GeometryOf(const v1::Step& step, const Scope& scope);

// Throws a KernelError if the device cannot take a launch of this size.
void CheckLimits(const Geometry& geometry, const v1::Device& device);
void CheckLimits(const v1::LaunchPlan& plan, const Scope& scope, const v1::Device& device);

// Each workspace's place in the one allocation that holds them all.
struct WorkspaceLayout {
  std::vector<int64_t> offsets;  // one for each of the plan's arguments
  std::vector<int64_t> sizes;
  int64_t bytes = 0;
  int64_t scratch_bytes = 0;  // The prepared workspaces come last, and begin here.

  // `gap_bytes` are left free before, between and after the workspaces.
  static WorkspaceLayout Of(const v1::LaunchPlan& plan, const Scope& scope, int64_t gap_bytes = 0);
};

}  // namespace warptune
