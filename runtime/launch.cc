#include "runtime/launch.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/digest.h"
#include "runtime/fork.h"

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

TensorMapLayout MapLayout(const v1::TensorMapRecipe& recipe, const v1::Argument& buffer,
                          const Scope& scope) {
  const BufferLayout layout = BufferLayout::Of(buffer, scope);
  if (layout.dims.empty() || layout.strides.back() != 1 ||
      layout.dims.size() != static_cast<size_t>(recipe.box_size())) {
    throw KernelError(v1::Failure::LAUNCH_ERROR,
                      fmt::format("a tensor map of '{}' needs a last stride of 1, and a box size "
                                  "for each dimension",
                                  buffer.name()));
  }
  TensorMapLayout map{.dtype = layout.dtype, .swizzle_bytes = recipe.swizzle_bytes()};
  for (int axis = recipe.box_size(); axis-- > 0;) {
    map.dims.push_back(layout.dims[axis]);
    map.stride_bytes.push_back(layout.strides[axis] * layout.dtype->bytes);
    map.box.push_back(Evaluate(recipe.box(axis), scope).AsInteger());
  }
  return map;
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

// The blocks of a persistent step: whole clusters, at least one, and no more than run at once.
uint32_t ResidentGrid(Module& module, void* function, Geometry geometry) {
  const uint32_t cluster = geometry.cluster[0];
  if (cluster == 0) throw KernelError(v1::Failure::LAUNCH_ERROR, "a cluster has no blocks");
  const uint32_t wanted = std::exchange(geometry.grid[0], cluster) / cluster;
  return cluster * std::max(std::min(wanted, module.ResidentClusters(function, geometry)), 1U);
}

std::byte* AsAddress(uint64_t word) { return reinterpret_cast<std::byte*>(word); }

}  // namespace

const v1::Guard* FailedGuard(const v1::LaunchPlan& plan, const Scope& scope) {
  for (const v1::Guard& guard : plan.guards()) {
    if (!Evaluate(guard.condition(), scope).IsTrue()) return &guard;
  }
  return nullptr;
}

BoundPlan::BoundPlan(Executor& executor, Module& module, const v1::LaunchPlan& plan,
                     const Scope& scope, int64_t workspace_gap_bytes)
    : executor_(executor), words_(plan.arguments_size()) {
  if (const v1::Guard* guard = FailedGuard(plan, scope)) {
    throw InvalidInput("this plan needs {}", guard->text());
  }
  const auto workspace = WorkspaceLayout::Of(plan, scope, workspace_gap_bytes);
  workspace_bytes_ = workspace.bytes;
  scratch_bytes_ = workspace.scratch_bytes;

  std::vector<uint32_t> slots;
  for (int index = 0; index < plan.arguments_size(); ++index) {
    const v1::Argument& argument = plan.arguments(index);
    const bool is_map = argument.kind() == v1::Argument::TENSOR_MAP;
    slots.push_back(is_map ? kFirstMapSlot + maps_.size() : index);
    if (argument.kind() == v1::Argument::STRUCT) {
      slots.back() = AddStruct(plan, argument);
    } else if (argument.absent()) {
      if (is_map) maps_.emplace_back();
    } else if (is_map) {
      const auto buffer = static_cast<int>(argument.tensor_map().buffer());
      maps_.push_back(
          {buffer, MapLayout(argument.tensor_map(), plan.arguments().at(buffer), scope)});
    } else if (argument.kind() == v1::Argument::VIEW) {
      const auto buffer = static_cast<int>(argument.view().buffer());
      if (buffer < 0 || buffer >= index) throw InvalidInput("a view must follow its buffer");
      views_.push_back({index, buffer, argument.view().offset_bytes()});
    } else if (argument.kind() == v1::Argument::WORKSPACE && argument.prepared()) {
      prepared_.push_back({index, workspace.offsets[index] - scratch_bytes_, 0});
    } else if (argument.kind() == v1::Argument::WORKSPACE) {
      workspaces_.push_back(
          {index, workspace.offsets[index], argument.zeroed() ? workspace.sizes[index] : 0});
    } else if (argument.has_value()) {
      words_[index] = ToWord(GetDType(argument.dtype()), Evaluate(argument.value(), scope));
    } else if (argument.kind() == v1::Argument::SCALAR) {
      const Value* value = scope.Find(argument.name());
      if (value != nullptr) words_[index] = ToWord(GetDType(argument.dtype()), *value);
    } else if (argument.constant()) {
      constants_.push_back({index, VariableFor(argument, scope, module)});
    } else if (argument.zeroed()) {
      zeroed_outputs_.push_back({index, BufferRuns::Of(BufferLayout::Of(argument, scope))});
    }
  }

  size_t most_arguments = words_.size();
  for (const v1::Step& step : plan.steps()) {
    std::optional<Geometry> geometry = GeometryOf(step, scope);
    if (!geometry) continue;
    CheckLimits(*geometry, executor.info());
    std::vector<BoundStep>& steps = step.prepares() ? preparing_steps_ : steps_;
    // What comes before the first step is the caller's, and no step is written to overlap that.
    geometry->overlaps = step.overlaps() && !steps.empty();
    void* function = module.Prepare(step.entry(), *geometry);
    if (step.persistent()) geometry->grid[0] = ResidentGrid(module, function, *geometry);
    BoundStep bound{function, *geometry, {}};
    for (const uint32_t index : step.arguments()) bound.slots.push_back(slots.at(index));
    most_arguments = std::max(most_arguments, bound.slots.size());
    steps.push_back(std::move(bound));
  }
  if (most_arguments > kMaxArguments || maps_.size() > kMaxTensorMaps) {
    throw KernelError(v1::Failure::LAUNCH_ERROR,
                      fmt::format("a kernel takes at most {} arguments, and {} tensor maps",
                                  kMaxArguments, kMaxTensorMaps));
  }
  if (prepares()) DescribePreparation(plan, scope);
}

void BoundPlan::DescribePreparation(const v1::LaunchPlan& plan, const Scope& scope) {
  KeyBuilder key;
  key.Add("plan", plan.preparation_key());
  const auto add = [&](std::string_view label, const auto& numbers) {
    for (const auto number : numbers) key.Add(label, std::to_string(number));
  };
  for (const Workspace& part : prepared_) key.Add("offset", std::to_string(part.offset));
  for (const BoundStep& step : preparing_steps_) {
    add("grid", step.geometry.grid);
    add("block", step.geometry.block);
    for (const uint32_t slot : step.slots) {
      if (slot >= kFirstMapSlot) throw InvalidInput("a step that prepares takes plain arguments");
      const v1::Argument& argument = plan.arguments(static_cast<int>(slot));
      if (argument.absent()) continue;
      if (!argument.prepared()) preparation_inputs_.push_back(slot);
      if (argument.kind() == v1::Argument::SCALAR) continue;
      const BufferLayout layout = BufferLayout::Of(argument, scope);
      add("size", layout.dims);
      add("stride", layout.strides);
    }
  }
  preparation_key_ = key.Finish();
}

uint32_t BoundPlan::AddStruct(const v1::LaunchPlan& plan, const v1::Argument& argument) {
  const uint32_t start = struct_bytes_, bytes = argument.structure().bytes();
  if (bytes == 0) throw InvalidInput("'{}' has no size", argument.name());
  if (bytes > kMaxStructBytes - start) {
    throw KernelError(v1::Failure::LAUNCH_ERROR,
                      fmt::format("a kernel takes at most {} bytes of structs", kMaxStructBytes));
  }
  struct_bytes_ += bytes;
  for (const v1::Argument::Struct::Member& member : argument.structure().members()) {
    const bool exists = std::cmp_less(member.argument(), plan.arguments_size());
    const uint32_t size = exists ? WordBytes(plan.arguments(member.argument())) : 0;
    if (!exists || uint64_t{member.offset_bytes()} + size > bytes) {
      throw InvalidInput("'{}' has a member that is not inside it", argument.name());
    }
    struct_members_.push_back({member.argument(), start + member.offset_bytes(), size});
  }
  return kFirstStructSlot + start;
}

void BoundPlan::PlacePrepared(std::span<uint64_t> words, std::byte* prepared) const {
  for (const Workspace& part : prepared_) {
    words[part.argument] = reinterpret_cast<uint64_t>(prepared) + part.offset;
  }
}

void BoundPlan::Prepare(std::span<uint64_t> words, std::byte* prepared,
                        const WorkQueue& queue) const {
  PlacePrepared(words, prepared);
  for (const BoundStep& step : preparing_steps_) {
    std::array<void*, kMaxArguments> arguments;
    std::ranges::transform(step.slots, arguments.begin(),
                           [&](uint32_t slot) { return &words[slot]; });
    executor_.Enqueue(step.function, step.geometry, arguments.data(), queue);
  }
}

void BoundPlan::Enqueue(std::span<uint64_t> words, std::byte* scratch, std::byte* prepared,
                        const WorkQueue& queue) const {
  PlacePrepared(words, prepared);
  for (const Workspace& part : workspaces_) {
    words[part.argument] = reinterpret_cast<uint64_t>(scratch) + part.offset;
    executor_.Fill(AsAddress(words[part.argument]), 0, part.zeroed_bytes, queue);
  }
  for (const View& view : views_) words[view.argument] = words[view.buffer] + view.offset_bytes;
  for (const ZeroedOutput& output : zeroed_outputs_) {
    output.runs.starts.ForEachElement([&](int64_t offset) {
      executor_.Fill(AsAddress(words[output.argument] + offset), 0, output.runs.bytes, queue);
    });
  }
  // Whoever takes an argument copies it, so it need not be aligned here.
  std::array<std::byte, kMaxStructBytes> structs;
  std::fill_n(structs.begin(), struct_bytes_, std::byte{0});
  for (const auto& [argument, offset, bytes] : struct_members_) {
    std::memcpy(&structs[offset], &words[argument], bytes);
  }
  std::array<TensorMap, kMaxTensorMaps> maps;
  for (size_t i = 0; i < maps_.size(); ++i) {
    maps[i] = {};
    if (maps_[i].buffer < 0) continue;
    executor_.EncodeTensorMap(maps[i], AsAddress(words[maps_[i].buffer]), maps_[i].layout);
  }
  // All launches of a binary share its variables.
  std::unique_lock<std::mutex> only_launch;
  if (!constants_.empty()) only_launch = Hold(ForkLock::kConstants);
  for (const auto& [argument, variable] : constants_) {
    executor_.Copy(variable.data(), AsAddress(words[argument]), variable.size(), queue);
  }
  for (const BoundStep& step : steps_) {
    std::array<void*, kMaxArguments> arguments;
    void** next = arguments.data();
    for (const uint32_t slot : step.slots) {
      *next++ = slot < kFirstMapSlot      ? static_cast<void*>(&words[slot])
                : slot < kFirstStructSlot ? static_cast<void*>(&maps[slot - kFirstMapSlot])
                                          : &structs[slot - kFirstStructSlot];
    }
    executor_.Enqueue(step.function, step.geometry, arguments.data(), queue);
  }
}

Launch::Launch(Device& device, Module& module, const v1::LaunchPlan& plan, const Bindings& bindings)
    : plan_(device.executor(), module, plan, bindings.scope, bindings.workspace_gap_bytes),
      words_(plan_.words().begin(), plan_.words().end()),
      workspace_(bindings.workspace),
      queue_{device.stream()} {
  if (workspace_ == nullptr && plan_.workspace_bytes() > bindings.workspace_gap_bytes) {
    throw InvalidInput("this plan needs a workspace");
  }
  for (int index = 0; index < plan.arguments_size(); ++index) {
    const v1::Argument& argument = plan.arguments(index);
    if (IsCallerBuffer(argument)) {
      words_[index] = reinterpret_cast<uint64_t>(BufferAddress(plan, argument, bindings));
    } else if (IsCallerScalar(argument) && bindings.scope.Find(argument.name()) == nullptr) {
      throw InvalidInput("'{}' is missing", argument.name());
    }
  }
}

}  // namespace warptune
