// `_native.Client`. Its signatures, and Kernel's, are in _native.pyi.
#include "client/python/native/convert.h"
#include "client/python/native/state.h"

namespace warptune::python {
namespace {

using ClientObject = Boxed<ClientState>;

PyObject* NewClient(PyTypeObject* type, PyObject* arguments, PyObject* /*named*/) {
  return Guarded([&] {
    PyObject *address, *snapshot, *program, *environment;
    client::ClientOptions options{.interrupted = Interrupted};
    Parse(arguments, "UUUO!d", &address, &snapshot, &program, &PyDict_Type, &environment,
          &options.deadline_s);
    options.address = ToText(address);
    options.snapshot = ToText(snapshot);
    options.program = ToText(program);
    for (const auto& [name, value] : ToSettings(environment)) {
      options.environment.push_back(std::string(name).append("=").append(value));
    }
    return ClientObject::New(type, WithoutGil([&] { return client::Client(options); }));
  });
}

PyObject* Lookup(PyObject* self, PyObject* description) {
  return Guarded([&] {
    const client::Client& client = ClientObject::Of(self).client;
    const client::Problem problem = ToProblem(description);
    return FromChoice(WithoutGil([&] { return client.Lookup(problem); }));
  });
}

PyObject* NeedsTuning(PyObject* self, PyObject* arguments) {
  return Guarded([&] {
    PyObject* description;
    int budget = 0;
    client::TuneOptions options;
    Parse(arguments, "O!id", &PyTuple_Type, &description, &budget, &options.time_s);
    options.budget = budget;

    const client::Client& client = ClientObject::Of(self).client;
    const client::Problem problem = ToProblem(description);
    return Ref(PyBool_FromLong(WithoutGil([&] { return client.NeedsTuning(problem, options); })));
  });
}

PyObject* Tune(PyObject* self, PyObject* arguments) {
  return Guarded([&] {
    PyObject *description, *strategy, *seed;
    int budget = 0, retune = 0;
    client::TuneOptions options;
    Parse(arguments, "O!iddUOp", &PyTuple_Type, &description, &budget, &options.time_s,
          &options.timeout_s, &strategy, &seed, &retune);
    options.budget = budget;
    options.strategy = ToText(strategy);
    options.retune = retune != 0;
    if (seed != Py_None) options.seed = Checked(PyLong_AsUnsignedLongLong(seed));

    const client::Client& client = ClientObject::Of(self).client;
    const client::Problem problem = ToProblem(description);
    return FromTuned(WithoutGil([&] { return client.Tune(problem, options); }));
  });
}

PyObject* WriteSnapshot(PyObject* self, PyObject* file) {
  return Guarded([&] {
    const client::Client& client = ClientObject::Of(self).client;
    const std::string path = ToText(file);
    WithoutGil([&] { client.WriteSnapshot(path); });
    return Ref::None();
  });
}

PyObject* Observe(PyObject* self, PyObject* observer) {
  ClientObject::Of(self).observer = observer == Py_None ? Ref() : Ref::To(observer);
  return Ref::None().release();
}

}  // namespace

Ref MakeClientType() {
  static PyMethodDef methods[] = {
      {"lookup", Lookup, METH_O},   {"needs_tuning", NeedsTuning, METH_VARARGS},
      {"tune", Tune, METH_VARARGS}, {"write_snapshot", WriteSnapshot, METH_O},
      {"observe", Observe, METH_O}, {}};
  PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(NewClient)},
                         {Py_tp_dealloc, reinterpret_cast<void*>(ClientObject::Delete)},
                         {Py_tp_methods, methods},
                         {}};
  PyType_Spec spec{"warptune._native.Client", sizeof(ClientObject), 0, Py_TPFLAGS_DEFAULT, slots};
  return Ref(PyType_FromSpec(&spec));
}

}  // namespace warptune::python
