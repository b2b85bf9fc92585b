#include "client/python/native/invocation.h"

#include <fmt/core.h>

#include <algorithm>

#include "client/python/native/convert.h"
#include "client/python/native/openmp.h"

namespace warptune::python {
namespace {

using Kind = client::Parameter::Kind;
using Code = client::Error::Code;

constexpr size_t kWorkspaceAlignment = 256;

std::span<std::byte> AlignWorkspace(const void* memory, size_t bytes) {
  const size_t padding = -reinterpret_cast<uintptr_t>(memory) % kWorkspaceAlignment;
  return {static_cast<std::byte*>(const_cast<void*>(memory)) + padding, bytes};
}

// Whether a scalar's value is given as a tensor of a framework that follows what is done with it.
bool MayHaveGradient(PyObject* number) {
  return !PyFloat_CheckExact(number) && !PyLong_CheckExact(number) &&
         PyObject_HasAttrString(number, "requires_grad") != 0;
}

}  // namespace

Invocation::Invocation(KernelState& kernel, PyObject* positional, PyObject* named)
    : kernel_(kernel),
      parameters_(kernel.kernel.parameters()),
      slots_(parameters_.size()),
      arguments_(parameters_.size()) {
  const auto count = static_cast<size_t>(PyTuple_Size(positional));
  if (count > kernel.inputs.size()) {
    Raise(PyExc_TypeError, fmt::format("{} takes at most {} inputs, not {}; outputs go in out=",
                                       kernel.kernel.name(), kernel.inputs.size(), count));
  }
  for (size_t i = 0; i < count; ++i) {
    Assign(kernel.inputs[i], PyTuple_GetItem(positional, static_cast<Py_ssize_t>(i)));
  }
  if (named != nullptr) {
    ForEachEntry(named, [&](PyObject* name, PyObject* value) { PlaceNamed(name, value); });
  }
  for (size_t index = 0; index < slots_.size(); ++index) {
    Slot& slot = slots_[index];
    if (slot.given == nullptr) continue;
    if (parameters_[index].kind == Kind::kScalar && !MayHaveGradient(slot.given)) continue;
    slot.framework = &kernel.client.frameworks.Of(slot.given);
  }
}

Ref Invocation::Dispatcher() const {
  const Framework* asked = nullptr;
  for (const Slot& slot : slots_) {
    if (slot.framework == nullptr || slot.framework == asked) continue;
    const bool same_probes = asked != nullptr && asked->IsSameAs(*slot.framework);
    asked = slot.framework;
    if (!asked->is_plain() || (!same_probes && asked->MayIntercept())) return asked->Dispatcher();
  }
  return {};
}

void Invocation::Read() {
  for (const size_t index : kernel_.inputs) Convert(index);
  for (const size_t index : kernel_.outputs) Convert(index);
}

void Invocation::Assign(size_t index, PyObject* value) {
  if (value == Py_None) return;
  if (std::exchange(slots_[index].given, value) != nullptr) {
    Raise(PyExc_TypeError, fmt::format("'{}' is given twice", parameters_[index].name));
  }
}

void Invocation::PlaceNamed(PyObject* name, PyObject* value) {
  PyObject* const position = PyDict_GetItem(kernel_.positions.get(), name);
  if (position == nullptr) {
    std::string known;
    for (const size_t index : kernel_.inputs) known += parameters_[index].name + ", ";
    Raise(PyExc_TypeError, fmt::format("{} has no argument '{}'; it takes {}out",
                                       kernel_.kernel.name(), ToText(name), known));
  }
  if (position != Py_None) return Assign(PyLong_AsSize_t(position), value);
  if (value == Py_None) return;

  const bool several = PyTuple_Check(value);
  const size_t count = several ? PyTuple_Size(value) : 1;
  if (count > kernel_.outputs.size()) {
    Raise(PyExc_TypeError, fmt::format("{} has {} outputs, and out= holds {}",
                                       kernel_.kernel.name(), kernel_.outputs.size(), count));
  }
  for (size_t i = 0; i < count; ++i) {
    Assign(kernel_.outputs[i],
           several ? PyTuple_GetItem(value, static_cast<Py_ssize_t>(i)) : value);
  }
}

void Invocation::Convert(size_t index) {
  Slot& slot = slots_[index];
  if (slot.given == nullptr) return;
  const client::Parameter& parameter = parameters_[index];
  if (parameter.kind == Kind::kScalar) {
    if (slot.framework != nullptr) CheckGradient(index);
    arguments_[index] = ToScalar(slot.given, parameter);
    return;
  }

  parameter.unchanging ? BorrowUnchanging(index) : Borrow(index, Ref::To(slot.given));
  if (first_ == nullptr) first_ = &slot;
  CheckGradient(index);
  if (slot.view->read_only && IsWritten(index)) {
    throw client::Error(Code::kInvalidInput, fmt::format("'{}' is read-only", parameter.name));
  }
  // Each framework orders its work on streams that the others know nothing of.
  if (slot.view->tensor.device.backend != client::Backend::kCpu &&
      slot.view->tensor.device == first_->view->tensor.device &&
      !slot.framework->IsSameAs(*first_->framework)) {
    Raise(PyExc_TypeError,
          fmt::format("'{}': tensors on a GPU must all be of one framework", parameter.name));
  }
  if (slot.view->irregular) Copy(index);
}

void Invocation::CheckGradient(size_t index) {
  const Slot& slot = slots_[index];
  if (asked_ == nullptr || !asked_->IsSameAs(*slot.framework)) {
    asked_ = slot.framework;
    records_gradients_ = asked_->RecordsGradients();
  }
  if (records_gradients_ && slot.framework->RequiresGradient(Ref::To(slot.given))) {
    Raise(PyExc_RuntimeError,
          fmt::format("'{}' requires a gradient, and {} has no backward; call it under "
                      "torch.no_grad() or torch.inference_mode()",
                      parameters_[index].name, kernel_.kernel.name()));
  }
}

void Invocation::Borrow(size_t index, Ref tensor) {
  Slot& slot = slots_[index];
  const bool is_given = tensor.get() == slot.given;
  if (!is_given) slot.framework = &kernel_.client.frameworks.Of(tensor.get());
  try {
    slot.framework->Borrow(std::move(tensor), slot.view.emplace());
    if (is_given) slot.framework->Inspect(*slot.view);
  } catch (const client::Error& error) {
    throw client::Error(error.code(),
                        fmt::format("'{}': {}", parameters_[index].name, error.what()));
  }
  arguments_[index] = slot.view->tensor;
}

void Invocation::BorrowUnchanging(size_t index) {
  Slot& slot = slots_[index];
  const Ref tensor = Ref::To(slot.given);
  slot.constant = slot.framework->ConstantOf(tensor);
  if (slot.constant.get() == Py_None) return Borrow(index, tensor);

  ConstantState& state = Boxed<ConstantState>::Of(slot.constant.get());
  if (state.tensor) {
    slot.view.emplace(View{.tensor = *state.tensor, .object = tensor});
    arguments_[index] = slot.view->tensor;
    return;
  }
  Borrow(index, tensor);
  if (slot.view->irregular) return;
  slot.view->tensor.constant = &state.constant;
  state.tensor = slot.view->tensor;
  slot.framework->Watch(tensor);
}

bool Invocation::HasAllConstants() const {
  return std::ranges::none_of(kernel_.inputs, [&](size_t index) {
    const std::optional<View>& view = slots_[index].view;
    return parameters_[index].unchanging && view && view->tensor.constant == nullptr;
  });
}

void Invocation::Copy(size_t index) {
  const Slot& slot = slots_[index];
  Borrow(index, slot.framework->DenseCopy(slot.view->object));
}

bool Invocation::IsWritten(size_t index) const {
  return parameters_[index].kind == Kind::kOut || parameters_[index].kind == Kind::kInOut;
}

client::Call Invocation::Prepare() {
  return WithCopies([&] {
    if (auto call = kernel_.kernel.Cached(arguments_)) return *std::move(call);
    return WithoutGil([&] { return kernel_.kernel.Prepare(arguments_); });
  });
}

client::Call Invocation::PrepareBest() {
  return WithCopies(
      [&] { return WithoutGil([&] { return kernel_.kernel.PrepareBest(arguments_); }); });
}

client::Problem Invocation::Problem() {
  client::Problem problem = WithCopies(
      [&] { return WithoutGil([&] { return kernel_.kernel.Infer(arguments_).problem; }); });
  // Preparing a deterministic call would bind it to the untuned kernel for good. That is the last
  // resort, if no kernel takes the tensors as they are.
  if (problem.deterministic) {
    try {
      WithoutGil([&] { kernel_.client.client.Lookup(problem); });
      return problem;
    } catch (const client::Error& error) {
      if (error.code() != Code::kInvalidInput) throw;
    }
  }
  return Prepare().inference().problem;
}

Ref Invocation::Launch(const client::Call& call) {
  if (first_ == nullptr) Raise(PyExc_TypeError, "a call needs a tensor; pass out=");
  for (const size_t index : kernel_.outputs) {
    const std::optional<client::Tensor>& wanted = call.inference().outputs[index];
    if (wanted && slots_[index].given == nullptr) {
      Borrow(index, first_->framework->Allocate(*wanted, first_->view->object));
    }
  }

  Enqueue(call);

  for (size_t index = 0; index < slots_.size(); ++index) {
    const Slot& slot = slots_[index];
    if (slot.given == nullptr || !IsWritten(index)) continue;
    if (slot.is_copy()) {
      slot.framework->Assign(Ref::To(slot.given), slot.view->object);
    } else {
      slot.framework->MarkWritten(slot.view->object);
    }
  }
  return Results(call);
}

void Invocation::Enqueue(const client::Call& call) {
  Framework& framework = *first_->framework;
  const client::Device device = first_->view->tensor.device;
  const size_t bytes = HasAllConstants() ? call.scratch_bytes() : call.workspace_bytes();
  client::LaunchOptions options;

  if (device.backend == client::Backend::kCpu) {
    std::unique_ptr<std::byte[]> workspace;
    if (bytes > 0) {
      workspace = std::make_unique_for_overwrite<std::byte[]>(bytes + kWorkspaceAlignment);
      options.workspace = AlignWorkspace(workspace.get(), bytes);
    }
    if (framework.uses_openmp()) options.parallel = OpenMpTeam();
    return WithoutGil([&] { call.Launch(arguments_, options); });
  }

  // The framework's allocator knows the stream, and any graph that is being captured.
  View workspace;
  if (bytes > 0) {
    const client::Tensor wanted{.dtype = client::DType::kU8,
                                .device = device,
                                .dims = {static_cast<int64_t>(bytes + kWorkspaceAlignment)},
                                .strides = {1}};
    framework.Borrow(framework.Allocate(wanted, first_->view->object), workspace);
    options.workspace = AlignWorkspace(workspace.tensor.data, bytes);
  }
  options.stream = framework.Stream(device);
  WithoutGil([&] {
    call.Launch(arguments_, options);
    if (framework.synchronous()) kernel_.client.client.Synchronize(device, options.stream);
  });
}

Ref Invocation::Results(const client::Call& call) const {
  const auto written = [&](size_t index) { return call.inference().outputs[index].has_value(); };
  const auto result = [&](size_t index) {
    const Slot& slot = slots_[index];
    return slot.given != nullptr ? Ref::To(slot.given) : slot.view->object;
  };
  const auto count = std::ranges::count_if(kernel_.outputs, written);
  if (count == 0) return Ref::None();
  if (count == 1) return result(*std::ranges::find_if(kernel_.outputs, written));
  std::vector<size_t> indices;
  std::ranges::copy_if(kernel_.outputs, std::back_inserter(indices), written);
  return TupleOf(indices, result);
}

}  // namespace warptune::python
