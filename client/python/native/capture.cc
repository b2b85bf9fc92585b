// The half of Invocation that hands a call's arguments over, for a worker to run on.
#include "client/convert.h"
#include "client/python/native/convert.h"
#include "client/python/native/elements.h"
#include "client/python/native/invocation.h"
#include "client/session.h"

namespace warptune::python {
namespace {

// A binding's query has only the scalars on which sizes and guards depend.
v1::Query WithAllScalars(const client::Binding& binding, client::Arguments arguments) {
  v1::Query query = binding.ToQuery();
  for (size_t index = 0; index < binding.slots.size(); ++index) {
    const client::Slot& slot = binding.slots[index];
    if (slot.role != client::Slot::kScalar || slot.structural) continue;
    const client::Argument& given = arguments[index];
    v1::Value& value = (*query.mutable_scalars())[*slot.name];
    if (given.kind() == client::Argument::Kind::kReal) {
      value.set_float_value(given.real());
    } else if (given.kind() == client::Argument::Kind::kInteger) {
      value.set_int_value(given.integer());
    } else {
      value = Evaluate(binding.overload->arguments(slot.argument).value(), binding.scope).ToProto();
    }
  }
  return query;
}

// Whether the source refuses the call's problem, as it does if no kernel takes its strides.
bool IsRefused(client::Client::State& source, const client::Binding& binding) try {
  v1::LookupRequest request;
  *request.mutable_query() = binding.ToQuery();
  request.set_uncounted(true);
  client::Public([&] { return source.Lookup(request, binding.inference.problem.device); });
  return false;
} catch (const client::Error& error) {
  if (error.code() == client::Error::Code::kFailed) return false;  // Tuning may mend that.
  if (error.code() != client::Error::Code::kInvalidInput) throw;
  return true;
}

}  // namespace

Ref Invocation::Capture(const Ref& receive, bool for_its_device) {
  client::Client::State& source = kernel_.client.client.state();
  const auto understand = [&] {
    return WithoutGil([&] {
      return client::Public([&] { return source.Understand(kernel_.kernel.state(), arguments_); });
    });
  };
  if (for_its_device) {
    const client::Binding as_given = WithCopies(understand);
    if (WithoutGil([&] { return IsRefused(source, as_given); })) Prepare();
  }
  const client::Binding binding = WithCopies(understand);
  const client::Device device = *binding.inference.problem.device;

  for (size_t index = 0; index < binding.slots.size(); ++index) {
    const client::Slot& slot = binding.slots[index];
    if (slot.role != client::Slot::kInput && slot.role != client::Slot::kOutput) continue;
    const BufferLayout layout = client::Public([&] {
      return BufferLayout::Of(binding.overload->arguments(slot.argument), binding.scope);
    });
    Ref elements = Ref::None();
    if (parameters_[index].kind != client::Parameter::Kind::kOut) {
      const auto* memory = static_cast<const std::byte*>(slots_[index].view->tensor.data);
      std::vector<std::byte> on_host;
      if (device.backend != client::Backend::kCpu) {
        on_host.resize(layout.bytes);
        void* const stream = slots_[index].framework->Stream(device);
        WithoutGil([&] {
          client::Public([&] { source.ContextOf(device).Download(on_host, memory, stream); });
        });
        memory = on_host.data();
      }
      elements = GatherElements(memory, layout);
    }
    receive(FromParameter(parameters_[index]), FromText(slot.dtype->name),
            Tuple(FromDims(slot.tensor.dims), FromDims(slot.tensor.strides)), FromLayout(layout),
            elements);
  }
  const v1::Query query = client::Public([&] { return WithAllScalars(binding, arguments_); });
  return Tuple(ToJson(query), FromDevice(device));
}

}  // namespace warptune::python
