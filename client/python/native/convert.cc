#include "client/python/native/convert.h"

#include <fmt/core.h>
#include <google/protobuf/util/json_util.h>

namespace warptune::python {
namespace {

Ref FromValue(bool value) { return Ref(PyBool_FromLong(value ? 1 : 0)); }
Ref FromValue(int64_t value) { return Ref(PyLong_FromLongLong(value)); }
Ref FromValue(uint32_t value) { return FromValue(int64_t{value}); }
Ref FromValue(double value) { return Ref(PyFloat_FromDouble(value)); }
Ref FromValue(const std::string& value) { return FromText(value); }

template <class... Types>
Ref FromValue(const std::variant<Types...>& value) {
  return std::visit([](const auto& held) { return FromValue(held); }, value);
}

template <class Value>
Ref FromValue(const std::map<std::string, Value>& map) {
  Ref dict(PyDict_New());
  for (const auto& [name, value] : map) {
    Checked(PyDict_SetItem(dict.get(), FromText(name).get(), FromValue(value).get()));
  }
  return dict;
}

template <class... Values>
Ref FromValues(const Values&... values) {
  return Tuple(FromValue(values)...);
}

}  // namespace

Ref ToJson(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
#if GOOGLE_PROTOBUF_VERSION < 5026000
  options.always_print_primitive_fields = true;
#else
  options.always_print_fields_with_no_presence = true;
#endif
  std::string json;
  if (!google::protobuf::util::MessageToJsonString(message, &json, options).ok()) {
    throw client::Error(client::Error::Code::kFailed, "a message is malformed");
  }
  return Ref(PyBytes_FromStringAndSize(json.data(), std::ssize(json)));
}

Ref FromDevice(client::Device device) {
  return FromValues(static_cast<int64_t>(device.backend), int64_t{device.ordinal});
}

Ref FromDims(const client::Dims& dims) {
  return TupleOf(dims, [](int64_t size) { return FromValue(size); });
}

Ref FromProblem(const client::Problem& problem) {
  const Ref device = problem.device ? FromDevice(*problem.device) : Ref::None();
  return Tuple(FromText(problem.template_name), FromValue(problem.shape), FromText(problem.dtype),
               FromValue(problem.options), device, FromValue(problem.alignment),
               FromValue(problem.deterministic), FromText(problem.tag));
}

Ref FromChoice(const client::Choice& choice) {
  return FromValues(std::string(client::Name(choice.match)), choice.kernel, choice.config,
                    choice.verified, choice.time_us, std::string(client::Name(choice.evidence)),
                    choice.predicted);
}

Ref FromParameter(const client::Parameter& parameter) {
  constexpr const char* kKinds[] = {"in", "out", "inout", "scalar"};
  return FromValues(parameter.name, std::string(kKinds[static_cast<int>(parameter.kind)]),
                    parameter.optional, parameter.integer);
}

Ref FromOutput(const client::Inference& inference, size_t parameter) {
  const std::optional<client::Tensor>& output = inference.outputs[parameter];
  if (!output) return Ref::None();
  const Ref sources = TupleOf(inference.sources[parameter], [](client::Axis source) {
    if (source.parameter < 0) return Ref::None();
    return FromValues(int64_t{source.parameter}, int64_t{source.axis});
  });
  return Tuple(FromText(client::Name(output->dtype)), FromDims(output->dims),
               FromDims(output->strides), sources);
}

client::DType ToDType(PyObject* name) {
  const std::string spelling = ToText(name);
  if (const std::optional<client::DType> dtype = client::ParseDType(spelling)) return *dtype;
  throw client::Error(client::Error::Code::kInvalidInput,
                      fmt::format("no kernel takes the dtype {}", spelling));
}

client::Dims ToDims(PyObject* tuple) {
  client::Dims dims;
  for (Py_ssize_t axis = 0; axis < Checked(PyTuple_Size(tuple)); ++axis) {
    dims.push_back(Checked(PyLong_AsLongLong(PyTuple_GetItem(tuple, axis))));
  }
  return dims;
}

client::Settings ToSettings(PyObject* dict) {
  client::Settings settings;
  ForEachEntry(dict,
               [&](PyObject* name, PyObject* text) { settings[ToText(name)] = ToText(text); });
  return settings;
}

std::map<std::string, int64_t> ToShape(PyObject* dict) {
  std::map<std::string, int64_t> shape;
  ForEachEntry(dict, [&](PyObject* dimension, PyObject* size) {
    shape[ToText(dimension)] = Checked(PyLong_AsLongLong(size));
  });
  return shape;
}

std::optional<client::Device> ToDevice(PyObject* tuple_or_none) {
  if (tuple_or_none == Py_None) return std::nullopt;
  uint8_t backend = 0, ordinal = 0;
  Parse(tuple_or_none, "bb", &backend, &ordinal);
  return client::Device{static_cast<client::Backend>(backend), ordinal};
}

client::Problem ToProblem(PyObject* tuple) {
  PyObject *name, *shape, *dtype, *options, *device, *tag;
  int alignment = 0, deterministic = 0;
  Parse(tuple, "UO!UO!OipU", &name, &PyDict_Type, &shape, &dtype, &PyDict_Type, &options, &device,
        &alignment, &deterministic, &tag);
  return {.template_name = ToText(name),
          .shape = ToShape(shape),
          .dtype = ToText(dtype),
          .options = ToSettings(options),
          .device = ToDevice(device),
          .alignment = static_cast<uint32_t>(alignment),
          .deterministic = deterministic != 0,
          .tag = ToText(tag)};
}

client::Argument ToScalar(PyObject* number, const client::Parameter& parameter) {
  if (!parameter.integer) return Checked(PyFloat_AsDouble(number));
  // Unlike Python's booleans, NumPy's are no integers.
  if (PyIndex_Check(number) == 0 && PyObject_HasAttrString(number, "dtype") != 0 &&
      ToText(Ref(PyObject_Str(Ref::To(number).Attribute("dtype").get())).get()) == "bool") {
    return Checked(PyObject_IsTrue(number));
  }
  return Checked(PyLong_AsLongLong(number));
}

}  // namespace warptune::python
