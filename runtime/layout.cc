#include "runtime/layout.h"

#include <algorithm>
#include <functional>

#include "runtime/backend.h"

namespace warptune {
namespace {

// Far more than any device has, and small enough that sums of sizes cannot overflow.
constexpr int64_t kMaxBufferBytes = int64_t{1} << 56;

using Exprs = google::protobuf::RepeatedPtrField<v1::Expr>;

int64_t EvaluateSize(const v1::Expr& expr, const Scope& scope, int64_t limit) {
  const int64_t size = Evaluate(expr, scope).AsInteger();
  if (size < 0) throw InvalidInput("a size is negative: {}", size);
  if (size > limit) throw InvalidInput("overflow: a size of {} is over {}", size, limit);
  return size;
}

std::vector<int64_t> EvaluateSizes(const Exprs& exprs, const Scope& scope) {
  std::vector<int64_t> sizes;
  for (const v1::Expr& expr : exprs) sizes.push_back(EvaluateSize(expr, scope, INT64_MAX));
  return sizes;
}

Dim3 EvaluateDim3(const Exprs& exprs, const Scope& scope) {
  Dim3 dims{1, 1, 1};
  for (int i = 0; i < std::min(exprs.size(), 3); ++i) {
    const int64_t size = EvaluateSize(exprs[i], scope, INT64_MAX);
    dims[i] = std::min<int64_t>(size, UINT32_MAX);  // CheckLimits refuses a clamped one
  }
  return dims;
}

int64_t CheckedSize(__int128_t size, const v1::Argument& argument) {
  if (size > kMaxBufferBytes) {
    throw InvalidInput("overflow: '{}' is too big for any device", argument.name());
  }
  return static_cast<int64_t>(size);
}

}  // namespace

BufferLayout BufferLayout::Of(const v1::Argument& argument, const Scope& scope) {
  BufferLayout layout{&GetDType(argument.dtype()), EvaluateSizes(argument.dims(), scope),
                      EvaluateSizes(argument.strides(), scope), 0};
  const size_t rank = layout.dims.size();
  if (layout.strides.empty()) {
    layout.strides.assign(rank, 1);
    for (size_t axis = rank; axis-- > 1;) {
      layout.strides[axis - 1] =
          CheckedSize(__int128_t{layout.strides[axis]} * layout.dims[axis], argument);
    }
  }
  if (layout.strides.size() != rank) {
    throw InvalidInput("'{}' needs a stride for each dimension", argument.name());
  }
  if (std::ranges::count(layout.dims, 0) > 0) return layout;
  int64_t last = 0;
  for (size_t axis = 0; axis < rank; ++axis) {
    last = CheckedSize(last + __int128_t{layout.dims[axis] - 1} * layout.strides[axis], argument);
  }
  layout.bytes = CheckedSize(__int128_t{last + 1} * layout.dtype->bytes, argument);
  return layout;
}

BufferRuns BufferRuns::Of(BufferLayout layout) {
  if (layout.bytes == 0) return {{layout.dtype, {0}, {1}, 0}, 0};
  std::vector<std::pair<int64_t, int64_t>> axes;  // stride, size
  for (size_t axis = 0; axis < layout.dims.size(); ++axis) {
    if (layout.dims[axis] > 1 && layout.strides[axis] > 0) {
      axes.emplace_back(layout.strides[axis], layout.dims[axis]);
    }
  }
  std::ranges::sort(axes, std::greater());

  int64_t run = 1;
  for (; !axes.empty() && axes.back().first == run; axes.pop_back()) run *= axes.back().second;
  layout.strides.clear();
  layout.dims.clear();
  for (const auto& [stride, size] : axes) {
    layout.strides.push_back(stride);
    layout.dims.push_back(size);
  }
  const int64_t bytes = run * layout.dtype->bytes;
  return {std::move(layout), bytes};
}

bool IsCallerBuffer(const v1::Argument& argument) {
  const auto kind = argument.kind();
  return !argument.absent() &&
         (kind == v1::Argument::IN || kind == v1::Argument::OUT || kind == v1::Argument::INOUT);
}

bool IsCallerScalar(const v1::Argument& argument) {
  return !argument.absent() && argument.kind() == v1::Argument::SCALAR && !argument.has_value();
}

uint32_t WordBytes(const v1::Argument& argument) {
  return argument.kind() == v1::Argument::SCALAR ? GetDType(argument.dtype()).bytes : sizeof(void*);
}

std::optional<Geometry> GeometryOf(const v1::Step& step, const Scope& scope) {
  if (step.has_when() && !Evaluate(step.when(), scope).IsTrue()) return std::nullopt;
  const Geometry geometry{
      EvaluateDim3(step.grid(), scope), EvaluateDim3(step.block(), scope),
      EvaluateDim3(step.cluster(), scope),
      static_cast<uint32_t>(EvaluateSize(step.shared_bytes(), scope, UINT32_MAX))};
  if (std::ranges::count(geometry.grid, 0) > 0) return std::nullopt;
  return geometry;
}

void CheckLimits(const Geometry& geometry, const v1::Device& device) {
  const auto require = [](const char* what, __uint128_t size, uint64_t limit) {
    if (size <= limit) return;
    throw KernelError(v1::Failure::LAUNCH_ERROR,
                      fmt::format("{} is {}, over the device's limit of {}", what, size, limit));
  };
  const auto& [grid, block, cluster, shared_bytes, overlaps] = geometry;
  const __uint128_t threads = __uint128_t{block[0]} * block[1] * block[2];
  if (threads == 0) throw KernelError(v1::Failure::LAUNCH_ERROR, "a block has no threads");
  require("the number of threads in a block", threads, device.max_threads());
  require("shared_bytes", shared_bytes, device.shared_bytes());
  require("the grid's x", grid[0], INT32_MAX);
  require("the grid's y or z", std::max(grid[1], grid[2]), BackendOf(device).max_grid_y_z);
}

void CheckLimits(const v1::LaunchPlan& plan, const Scope& scope, const v1::Device& device) {
  for (const v1::Step& step : plan.steps()) {
    if (const auto geometry = GeometryOf(step, scope)) CheckLimits(*geometry, device);
  }
}

WorkspaceLayout WorkspaceLayout::Of(const v1::LaunchPlan& plan, const Scope& scope,
                                    int64_t gap_bytes) {
  const auto count = static_cast<size_t>(plan.arguments_size());
  WorkspaceLayout layout{std::vector<int64_t>(count), std::vector<int64_t>(count), gap_bytes};
  const auto next_offset = [&] {
    return (layout.bytes + kWorkspaceAlignment - 1) / kWorkspaceAlignment * kWorkspaceAlignment;
  };
  const auto place = [&](bool prepared) {
    for (int index = 0; index < plan.arguments_size(); ++index) {
      const v1::Argument& argument = plan.arguments(index);
      if (argument.kind() != v1::Argument::WORKSPACE || argument.absent()) continue;
      if (argument.prepared() != prepared) continue;
      layout.offsets[index] = next_offset();
      layout.sizes[index] = BufferLayout::Of(argument, scope).bytes;
      layout.bytes = layout.offsets[index] + layout.sizes[index] + gap_bytes;
    }
  };
  place(false);
  const int64_t first_prepared = next_offset();
  place(true);
  layout.scratch_bytes = std::min(first_prepared, layout.bytes);
  return layout;
}

}  // namespace warptune
