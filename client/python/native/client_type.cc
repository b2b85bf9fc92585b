// `_native.Client`. Its signatures, and Kernel's, are in _native.pyi.
#include <google/protobuf/util/json_util.h>

#include "base/clock.h"
#include "client/convert.h"
#include "client/python/native/convert.h"
#include "client/python/native/state.h"
#include "client/session.h"
#include "runtime/staleness.h"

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

PyObject* QueryOf(PyObject* /*self*/, PyObject* description) {
  return Guarded([&] { return ToJson(client::ToQuery(ToProblem(description))); });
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

// Calls Python from a thread that has released the GIL, and gives what `read` makes of its result.
auto CallBack(PyObject* function, const google::protobuf::Message& message, const auto& read) {
  const HeldGil gil;
  try {
    return read(Ref::To(function)(ToJson(message)));
  } catch (const PythonError&) {
    throw Cancelled();  // Python's error stays set, and is the one that is raised.
  }
}

PyObject* SendTune(PyObject* self, PyObject* arguments) {
  return Guarded([&] {
    const char* json;
    PyObject *where, *responder, *watcher;
    Parse(arguments, "sOOO", &json, &where, &responder, &watcher);
    client::Responder respond;
    if (responder != Py_None) {
      respond = [&](const v1::Ask& ask) {
        return CallBack(responder, ask, [](const Ref& told) {
          return FromJson<v1::TellRequest>(ToText(told.get()));
        });
      };
    }
    Stopwatch unwatched;
    const auto watch = [&](const v1::Job& job) {
      constexpr double kIntervalS = 0.2;  // A function's job has a new state for every run.
      if (job.has_result() || unwatched.elapsed_s() < kIntervalS) return;
      unwatched = {};
      CallBack(watcher, job, [](const Ref&) {});
    };
    const std::optional<client::Device> device = ToDevice(where);
    client::Client::State& client = ClientObject::Of(self).client.state();
    return ToJson(WithoutGil([&] {
      return client::Public(
          [&] { return client.Tune(FromJson<v1::TuneRequest>(json), device, respond, watch); });
    }));
  });
}

PyObject* ListResults(PyObject* self, PyObject* arguments) {
  return Guarded([&] {
    const char* json;
    PyObject* folder;
    Parse(arguments, "sU", &json, &folder);
    const std::string path = ToText(folder);
    client::Client::State& client = ClientObject::Of(self).client.state();
    std::vector<bool> stale;
    const v1::ListResultsResponse listed = WithoutGil([&] {
      return client::Public([&] {
        auto response = client.daemon().ListResults(FromJson<v1::ListResultsRequest>(json));
        Staleness staleness(client.daemon());
        staleness.AddTemplate(path);
        for (const v1::Result& result : response.results()) {
          for (const v1::Trial& trial : result.trials()) {
            stale.push_back(staleness.IsStale(result.context(), trial.candidate()));
          }
        }
        return response;
      });
    });
    return Tuple(ToJson(listed),
                 TupleOf(stale, [](bool is) { return Ref(PyBool_FromLong(is ? 1 : 0)); }));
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
                                  {"query_of", QueryOf, METH_O},
                                  {"write_snapshot", WriteSnapshot, METH_O},
                                  {"send_lookup", SendLookup, METH_VARARGS},
                                  {"send_tune", SendTune, METH_VARARGS},
                                  {"list_results", ListResults, METH_VARARGS},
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
