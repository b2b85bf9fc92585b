// `_native.Kernel`, whose call is the hot path.
#include <algorithm>

#include "client/python/native/convert.h"
#include "client/python/native/invocation.h"

namespace warptune::python {
namespace {

using KernelObject = Boxed<KernelState>;

PyObject* NewKernel(PyTypeObject* type, PyObject* arguments, PyObject* /*named*/) {
  return Guarded([&] {
    const Ref client_type = Ref(PyImport_ImportModule("warptune._native")).Attribute("Client");
    PyObject *owner, *template_name, *settings, *dtype, *shape, *tag;
    int deterministic = 0, wait = 0;
    Parse(arguments, "O!UO!UO!ppU", client_type.get(), &owner, &template_name, &PyDict_Type,
          &settings, &dtype, &PyDict_Type, &shape, &deterministic, &wait, &tag);
    const client::Client& client = Boxed<ClientState>::Of(owner).client;
    const std::string name = ToText(template_name);
    const client::KernelOptions options{.options = ToSettings(settings),
                                        .dtype = ToText(dtype),
                                        .shape = ToShape(shape),
                                        .deterministic = deterministic != 0,
                                        .wait = wait != 0,
                                        .tag = ToText(tag)};
    return KernelObject::New(type, Ref::To(owner),
                             WithoutGil([&] { return client.Open(name, options); }));
  });
}

Ref Run(const KernelState& kernel, Invocation& invocation) {
  invocation.Read();
  const Ref observer = kernel.client.observer;
  if (!observer) return invocation.Launch(invocation.Prepare());
  observer(FromProblem(invocation.Problem()));
  return invocation.Launch(invocation.PrepareBest());  // Whoever tunes goes on to time it.
}

PyObject* CallKernel(PyObject* self, PyObject* positional, PyObject* named) {
  return Guarded([&] {
    KernelState& kernel = KernelObject::Of(self);
    Invocation invocation(kernel, positional, named);
    if (const Ref dispatch = invocation.Dispatcher()) {
      return dispatch(Ref::To(self), Ref::To(positional),
                      named == nullptr ? Ref(PyDict_New()) : Ref::To(named));
    }
    return Run(kernel, invocation);
  });
}

// A call that the framework has already seen, or need not see.
PyObject* LaunchKernel(PyObject* self, PyObject* arguments) {
  return Guarded([&] {
    PyObject *positional, *named;
    Parse(arguments, "O!O!", &PyTuple_Type, &positional, &PyDict_Type, &named);
    Invocation invocation(KernelObject::Of(self), positional, named);
    return Run(KernelObject::Of(self), invocation);
  });
}

PyObject* PrepareKernel(PyObject* self, PyObject* arguments) {
  return Guarded([&] {
    PyObject *positional, *named;
    Parse(arguments, "O!O!", &PyTuple_Type, &positional, &PyDict_Type, &named);
    Invocation invocation(KernelObject::Of(self), positional, named);
    invocation.Read();
    return FromChoice(invocation.PrepareBest().choice());
  });
}

PyObject* PoseProblem(PyObject* self, PyObject* arguments) {
  return Guarded([&] {
    PyObject *positional, *named;
    Parse(arguments, "O!O!", &PyTuple_Type, &positional, &PyDict_Type, &named);
    Invocation invocation(KernelObject::Of(self), positional, named);
    invocation.Read();
    return FromProblem(invocation.Problem());
  });
}

PyObject* CaptureCall(PyObject* self, PyObject* arguments) {
  return Guarded([&] {
    PyObject *positional, *named, *receive;
    int for_its_device = 0;
    Parse(arguments, "O!O!Op", &PyTuple_Type, &positional, &PyDict_Type, &named, &receive,
          &for_its_device);
    Invocation invocation(KernelObject::Of(self), positional, named);
    invocation.Read();
    return invocation.Capture(Ref::To(receive), for_its_device != 0);
  });
}

// What a call would infer, once its tensors had been copied where they must be.
client::Inference InferAfterCopies(const client::Kernel& kernel, client::Arguments arguments,
                                   std::vector<client::Tensor>& tensors) {
  while (true) {
    try {
      return kernel.Infer(arguments);
    } catch (const client::Error& error) {
      const int index = error.parameter();
      if (error.code() != client::Error::Code::kLayout || index < 0) throw;
      if (std::exchange(tensors[index].strides, {}).empty()) throw;
    }
  }
}

PyObject* InferOutputs(PyObject* self, PyObject* descriptions) {
  return Guarded([&] {
    const KernelState& state = KernelObject::Of(self);
    const std::vector<client::Parameter>& parameters = state.kernel.parameters();
    std::vector<client::Tensor> tensors(parameters.size());
    std::vector<client::Argument> arguments(parameters.size());
    for (size_t index = 0; index < parameters.size(); ++index) {
      const Ref item(PySequence_GetItem(descriptions, static_cast<Py_ssize_t>(index)));
      if (item.get() == Py_None) continue;
      if (parameters[index].kind == client::Parameter::Kind::kScalar) {
        arguments[index] = ToScalar(item.get(), parameters[index]);
        continue;
      }
      PyObject *dtype, *dims, *strides;
      Parse(item.get(), "UOO", &dtype, &dims, &strides);
      tensors[index] = {.dtype = ToDType(dtype), .dims = ToDims(dims), .strides = ToDims(strides)};
      arguments[index] = tensors[index];
    }

    const client::Inference inference =
        WithoutGil([&] { return InferAfterCopies(state.kernel, arguments, tensors); });
    return TupleOf(state.outputs, [&](size_t index) { return FromOutput(inference, index); });
  });
}

PyObject* GetName(PyObject* self, void* /*closure*/) {
  return Guarded([&] { return FromText(KernelObject::Of(self).kernel.name()); });
}

PyObject* GetParameters(PyObject* self, void* /*closure*/) {
  return Guarded(
      [&] { return TupleOf(KernelObject::Of(self).kernel.parameters(), FromParameter); });
}

PyObject* GetDormant(PyObject* self, void* /*closure*/) {
  return Guarded([&] {
    return TupleOf(KernelObject::Of(self).kernel.parameters(),
                   [](const client::Parameter& one) { return Ref(PyBool_FromLong(one.dormant)); });
  });
}

PyObject* GetClient(PyObject* self, void* /*closure*/) {
  return Py_NewRef(KernelObject::Of(self).owner.get());
}

}  // namespace

KernelState::KernelState(Ref client_object, client::Kernel opened)
    : owner(std::move(client_object)),
      client(Boxed<ClientState>::Of(owner.get())),
      kernel(std::move(opened)),
      positions(PyDict_New()) {
  for (size_t index = 0; index < kernel.parameters().size(); ++index) {
    const client::Parameter& parameter = kernel.parameters()[index];
    (parameter.kind == client::Parameter::Kind::kOut ? outputs : inputs).push_back(index);
    const Ref position(PyLong_FromSize_t(index));
    Checked(PyDict_SetItemString(positions.get(), parameter.name.c_str(), position.get()));
  }
  const auto is_named_out = [&](size_t index) { return kernel.parameters()[index].name == "out"; };
  if (std::ranges::none_of(inputs, is_named_out)) {
    Checked(PyDict_SetItemString(positions.get(), "out", Py_None));
  }
}

Ref MakeKernelType() {
  static PyMethodDef methods[] = {
      {"_launch", LaunchKernel, METH_VARARGS}, {"_prepare", PrepareKernel, METH_VARARGS},
      {"_problem", PoseProblem, METH_VARARGS}, {"_capture", CaptureCall, METH_VARARGS},
      {"_infer", InferOutputs, METH_O},        {}};
  static PyGetSetDef attributes[] = {{"name", GetName},
                                     {"_parameters", GetParameters},
                                     {"_dormant", GetDormant},
                                     {"_client", GetClient},
                                     {}};
  PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(NewKernel)},
                         {Py_tp_dealloc, reinterpret_cast<void*>(KernelObject::Delete)},
                         {Py_tp_call, reinterpret_cast<void*>(CallKernel)},
                         {Py_tp_methods, methods},
                         {Py_tp_getset, attributes},
                         {}};
  PyType_Spec spec{"warptune._native.Kernel", sizeof(KernelObject), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  return Ref(PyType_FromSpec(&spec));
}

}  // namespace warptune::python
