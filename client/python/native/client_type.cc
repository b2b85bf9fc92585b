// `_native.Client`. Its signatures, and Kernel's, are in _native.pyi.
#include <google/protobuf/util/json_util.h>

#include "client/convert.h"
#include "client/python/native/convert.h"
#include "client/python/native/state.h"
#include "client/session.h"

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

// Whole messages cross as protobuf's JSON, which is ASCII on its way here.
template <class Message>
Message FromJson(const std::string& json) {
  Message message;
  const auto status = google::protobuf::util::JsonStringToMessage(json, &message);
  if (!status.ok()) throw InvalidInput("{}", std::string(status.message()));
  return message;
}

PyObject* SendLookup(PyObject* self, PyObject* arguments) {
  return Guarded([&] {
    const char* json;
    PyObject* where;
    Parse(arguments, "sO", &json, &where);
    const std::optional<client::Device> device = ToDevice(where);
    client::Client::State& client = ClientObject::Of(self).client.state();
    return ToJson(WithoutGil([&] {
      return client::Public(
          [&] { return client.Lookup(FromJson<v1::LookupRequest>(json), device); });
    }));
  });
}

PyObject* SendTune(PyObject* self, PyObject* arguments) {
  return Guarded([&] {
    const char* json;
    PyObject *where, *responder;
    Parse(arguments, "sOO", &json, &where, &responder);
    const auto respond = [&](const v1::Ask& ask) {
      const HeldGil gil;
      try {
        return FromJson<v1::TellRequest>(ToText(Ref::To(responder)(ToJson(ask)).get()));
      } catch (const PythonError&) {
        throw Cancelled();  // Python's error stays set, and is the one that is raised.
      }
    };
    const std::optional<client::Device> device = ToDevice(where);
    client::Client::State& client = ClientObject::Of(self).client.state();
    return ToJson(WithoutGil([&] {
      return client::Public(
          [&] { return client.Tune(FromJson<v1::TuneRequest>(json), device, respond); });
    }));
  });
}

PyObject* ListDevices(PyObject* self, PyObject* /*nothing*/) {
  return Guarded([&] {
    client::Client::State& client = ClientObject::Of(self).client.state();
    return TupleOf(WithoutGil([&] { return client::Public([&] { return client.Devices(); }); }),
                   ToJson);
  });
}

PyObject* IsPinned(PyObject* self, PyObject* /*nothing*/) {
  return PyBool_FromLong(ClientObject::Of(self).client.state().is_pinned() ? 1 : 0);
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
  static PyMethodDef methods[] = {{"lookup", Lookup, METH_O},
                                  {"needs_tuning", NeedsTuning, METH_VARARGS},
                                  {"tune", Tune, METH_VARARGS},
                                  {"write_snapshot", WriteSnapshot, METH_O},
                                  {"send_lookup", SendLookup, METH_VARARGS},
                                  {"send_tune", SendTune, METH_VARARGS},
                                  {"list_devices", ListDevices, METH_NOARGS},
                                  {"is_pinned", IsPinned, METH_NOARGS},
                                  {"observe", Observe, METH_O},
                                  {}};
  PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(NewClient)},
                         {Py_tp_dealloc, reinterpret_cast<void*>(ClientObject::Delete)},
                         {Py_tp_methods, methods},
                         {}};
  PyType_Spec spec{"warptune._native.Client", sizeof(ClientObject), 0, Py_TPFLAGS_DEFAULT, slots};
  return Ref(PyType_FromSpec(&spec));
}

}  // namespace warptune::python
