#include "client/bind/binding.h"

#include <algorithm>

#include "client/convert.h"
#include "runtime/launch.h"

namespace warptune::client {

v1::Query Binding::ToQuery() const {
  v1::Query query = client::ToQuery(inference.problem);
  for (const auto& [name, value] : scope.entries()) {
    if (!query.shape().contains(name)) (*query.mutable_scalars())[name] = value.ToProto();
  }
  return query;
}

void Binding::CheckPlan(const v1::LaunchPlan& plan) const {
  const auto agrees = [&](int index) {
    const v1::Argument& theirs = plan.arguments(index);
    if (index >= overload->arguments_size())
      return !IsCallerBuffer(theirs) && !IsCallerScalar(theirs);
    const v1::Argument& ours = overload->arguments(index);
    if (ours.name() != theirs.name() || ours.kind() != theirs.kind() ||
        ours.dtype() != theirs.dtype() || ours.absent() != theirs.absent()) {
      return false;
    }
    if (IsCallerScalar(theirs)) {
      return scope.Find(ours.name()) != nullptr ||
             std::ranges::count(slots, index, &Slot::argument) > 0;
    }
    if (!IsCallerBuffer(ours)) return true;
    const auto a = BufferLayout::Of(ours, scope), b = BufferLayout::Of(theirs, scope);
    return a.dims == b.dims && a.strides == b.strides;
  };
  bool same = plan.arguments_size() >= overload->arguments_size();
  for (int index = 0; same && index < plan.arguments_size(); ++index) same = agrees(index);
  if (!same) throw TemplateChanged(*signature);
}

warptune::Error TemplateChanged(const v1::Signature& signature) {
  return InvalidInput("the arguments of {} have changed since this client opened it",
                      signature.name());
}

Device DeviceOf(Arguments arguments) {
  std::optional<Device> device;
  for (const Argument& argument : arguments) {
    if (argument.kind() != Argument::Kind::kTensor) continue;
    const Device own = argument.tensor().device;
    if (device && own != device) {
      throw InvalidInput("the tensors must be on one device, not on {} and {}", DeviceName(*device),
                         DeviceName(own));
    }
    device = own;
  }
  if (!device) throw InvalidInput("a call needs a tensor, to tell the device");
  return *device;
}

uint64_t ScalarWord(const Slot& slot, const Argument& argument) {
  const bool real = argument.kind() == Argument::Kind::kReal;
  if (!real && argument.kind() != Argument::Kind::kInteger) {
    throw InvalidInput("'{}' must be a number", *slot.name);
  }
  if (real && slot.dtype->is_float()) {
    uint64_t word = 0;  // Unlike a Value, this may be infinite.
    slot.dtype->Store(argument.real(), reinterpret_cast<std::byte*>(&word));
    return word;
  }
  try {
    return ToWord(*slot.dtype, real ? Value(argument.real()) : Value(argument.integer()));
  } catch (const warptune::Error& error) {
    throw InvalidInput("'{}': {}", *slot.name, error.what());
  }
}

}  // namespace warptune::client
