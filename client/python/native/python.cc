#include "client/python/native/python.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

#include "warptune/tensor.h"

namespace warptune::python {
namespace {

const char* ExceptionName(client::Error::Code code) {
  using enum client::Error::Code;
  if (code == kInvalidInput || code == kLayout) return "InvalidInput";
  return code == kUnavailable ? "Unavailable" : "Error";
}

void SetError(PyObject* type, const char* message) {
  PyObject* text =
      PyUnicode_DecodeUTF8(message, static_cast<Py_ssize_t>(std::strlen(message)), "replace");
  if (text != nullptr) PyErr_SetObject(type, text);
  Py_XDECREF(text);
}

}  // namespace

void Raise(PyObject* type, const std::string& message) {
  SetError(type, message.c_str());
  throw PythonError{};
}

Ref FromText(std::string_view text) {
  return Ref(PyUnicode_DecodeFSDefaultAndSize(text.data(), static_cast<Py_ssize_t>(text.size())));
}

std::string ToText(PyObject* text) {
  const Ref bytes(PyUnicode_EncodeFSDefault(text));
  return {PyBytes_AsString(bytes.get()), static_cast<size_t>(PyBytes_Size(bytes.get()))};
}

ReleasedGil::~ReleasedGil() {
  try {
    PyEval_RestoreThread(thread_);
  } catch (...) {
    // The interpreter is exiting, and ends daemon threads by unwinding them. That would run our
    // destructors without the GIL, so the thread waits for the end instead, as in Python 3.14.
    while (true) pause();
  }
}

bool Interrupted() {
  // Only the main thread runs signal handlers, and another may not get the GIL back during exit.
  if (syscall(SYS_gettid) != getpid()) return false;
  const HeldGil gil;
  return PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0;
}

void TranslateException() {
  if (PyErr_Occurred() != nullptr) return;  // A signal's handler has cancelled the call.
  try {
    throw;
  } catch (const client::Error& error) {
    try {
      const Ref errors(PyImport_ImportModule("warptune._types"));
      SetError(errors.Attribute(ExceptionName(error.code())).get(), error.what());
    } catch (const PythonError&) {
      return;
    }
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    SetError(PyExc_RuntimeError, error.what());
  }
}

}  // namespace warptune::python
