#include "runtime/launch.h"

#include <cstring>

namespace warptune {
namespace {

std::byte* BufferAddress(const v1::LaunchPlan& plan, const v1::Argument& argument,
                         const Bindings& bindings) {
  const auto found = bindings.buffers.find(argument.name());
  if (found == bindings.buffers.end()) throw InvalidInput("'{}' is missing", argument.name());
  const uintptr_t alignment = std::max<int>(plan.alignment(), GetDType(argument.dtype()).bytes);
  if (reinterpret_cast<uintptr_t>(found->second) % alignment != 0) {
    throw InvalidInput("'{}' is not aligned to {} bytes", argument.name(), alignment);
  }
  return found->second;
}

Value ScalarValue(const v1::Argument& argument, const Scope& scope) {
  if (argument.has_value()) return Evaluate(argument.value(), scope);
  if (const Value* value = scope.Find(argument.name())) return *value;
  throw InvalidInput("'{}' is missing", argument.name());
}

TensorMapLayout MapLayout(const v1::TensorMapRecipe& recipe, const v1::Argument& buffer,
                          const Scope& scope) {
  BufferLayout layout = BufferLayout::Of(buffer, scope);
  if (layout.dims.empty() || layout.strides.back() != 1 ||
      layout.dims.size() != static_cast<size_t>(recipe.box_size())) {
    throw KernelError(v1::Failure::LAUNCH_ERROR,
                      fmt::format("a tensor map of '{}' needs a last stride of 1, and a box size "
                                  "for each dimension",
                                  buffer.name()));
  }
  std::vector<int64_t> box;
  for (const v1::Expr& size : recipe.box()) box.push_back(Evaluate(size, scope).AsInteger());
  return {layout.dtype, std::move(layout.dims), std::move(layout.strides), std::move(box),
          recipe.swizzle_bytes()};
}

// As much of the buffer's __constant__ variable as the buffer fills.
std::span<std::byte> VariableFor(const v1::Argument& buffer, const Scope& scope, Module& module) {
  const std::span<std::byte> variable = module.Variable(buffer.name());
  const auto bytes = static_cast<size_t>(BufferLayout::Of(buffer, scope).bytes);
  if (bytes > variable.size()) {
    throw KernelError(v1::Failure::LAUNCH_ERROR,
                      fmt::format("'{}' has {} bytes, and its __constant__ variable only {}",
                                  buffer.name(), bytes, variable.size()));
  }
  return variable.first(bytes);
}

}  // namespace

Launch::Launch(Device& device, Module& module, const v1::LaunchPlan& plan, const Bindings& bindings)
    : device_(device), slots_(plan.arguments_size()) {
  const Scope& scope = bindings.scope;
  for (const v1::Guard& guard : plan.guards()) {
    if (!Evaluate(guard.condition(), scope).IsTrue()) {
      throw InvalidInput("this plan needs {}", guard.text());
    }
  }

  const auto workspace = WorkspaceLayout::Of(plan, scope, bindings.workspace_gap_bytes);
  const auto address_of = [&](int index) {
    const v1::Argument& argument = plan.arguments().at(index);
    if (argument.kind() != v1::Argument::WORKSPACE) return BufferAddress(plan, argument, bindings);
    if (workspace.sizes[index] == 0) return bindings.workspace;
    if (bindings.workspace == nullptr) throw InvalidInput("this plan needs a workspace");
    return bindings.workspace + workspace.offsets[index];
  };

  for (int index = 0; index < plan.arguments_size(); ++index) {
    const v1::Argument& argument = plan.arguments(index);
    if (argument.absent()) continue;
    if (argument.kind() == v1::Argument::SCALAR) {
      GetDType(argument.dtype()).Store(ScalarValue(argument, scope), slots_[index].opaque);
    } else if (argument.kind() == v1::Argument::TENSOR_MAP) {
      const auto buffer = static_cast<int>(argument.tensor_map().buffer());
      slots_[index] = device.EncodeTensorMap(
          address_of(buffer), MapLayout(argument.tensor_map(), plan.arguments().at(buffer), scope));
    } else {
      std::byte* const address = address_of(index);
      std::memcpy(slots_[index].opaque, &address, sizeof address);
      if (argument.zeroed()) zeroed_.emplace_back(address, workspace.sizes[index]);
      if (argument.constant())
        constants_.emplace_back(VariableFor(argument, scope, module), address);
    }
  }

  for (const v1::Step& step : plan.steps()) {
    const std::optional<Geometry> geometry = GeometryOf(step, scope);
    if (!geometry) continue;
    CheckLimits(*geometry, device.info());
    BoundStep bound{module.Prepare(step.entry(), *geometry), *geometry, {}};
    for (const uint32_t index : step.arguments()) bound.arguments.push_back(&slots_.at(index));
    steps_.push_back(std::move(bound));
  }
}

void Launch::Enqueue() {
  for (const std::span<std::byte> bytes : zeroed_) device_.Fill(bytes.data(), 0, bytes.size());
  for (const auto& [to, from] : constants_) device_.Copy(to.data(), from, to.size());
  for (BoundStep& step : steps_) {
    device_.Enqueue(step.function, step.geometry, step.arguments.data());
  }
}

}  // namespace warptune
