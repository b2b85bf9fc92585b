// The client library's values as tuples and dicts, with their fields in the order of _types.py.
#pragma once

#include "client/python/native/python.h"
#include "warptune/client.h"

namespace google::protobuf {
class Message;
}

namespace warptune::python {

// In protobuf's JSON form, as bytes.
Ref ToJson(const google::protobuf::Message& message);

Ref FromDevice(client::Device device);
Ref FromDims(const client::Dims& dims);
Ref FromProblem(const client::Problem& problem);
Ref FromChoice(const client::Choice& choice);
Ref FromParameter(const client::Parameter& parameter);

// None, or its dtype, sizes and strides, and for each axis the input's axis that it copies.
Ref FromOutput(const client::Inference& inference, size_t parameter);

client::DType ToDType(PyObject* name);
client::Dims ToDims(PyObject* tuple);
client::Settings ToSettings(PyObject* dict);
std::map<std::string, int64_t> ToShape(PyObject* dict);
std::optional<client::Device> ToDevice(PyObject* tuple_or_none);
client::Problem ToProblem(PyObject* tuple);

// A number for a scalar parameter.
client::Argument ToScalar(PyObject* number, const client::Parameter& parameter);

template <class... Targets>
void Parse(PyObject* tuple, const char* format, Targets*... targets) {
  if (PyArg_ParseTuple(tuple, format, targets...) == 0) throw PythonError{};
}

template <class... Refs>
Ref Tuple(const Refs&... items) {
  return Ref(PyTuple_Pack(sizeof...(items), items.get()...));
}

template <class Items, class Convert>
Ref TupleOf(const Items& items, const Convert& convert) {
  Ref tuple(PyTuple_New(static_cast<Py_ssize_t>(items.size())));
  Py_ssize_t index = 0;
  for (const auto& item : items) PyTuple_SetItem(tuple.get(), index++, convert(item).release());
  return tuple;
}

// Calls `visit(key, value)` with each entry of a dict.
template <class Visit>
void ForEachEntry(PyObject* dict, const Visit& visit) {
  PyObject *key = nullptr, *value = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(dict, &position, &key, &value) != 0;) visit(key, value);
}

}  // namespace warptune::python
