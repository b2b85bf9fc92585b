// CPython's stable ABI, with ownership and errors as C++ has them.
#pragma once

#include <Python.h>

#include <string>
#include <string_view>
#include <utility>

namespace warptune::python {

// Thrown once Python's error indicator is set.
struct PythonError {};

[[noreturn]] void Raise(PyObject* type, const std::string& message);

// An owned reference, or none. Like all in this folder, it needs the GIL.
class Ref {
 public:
  Ref() = default;

  // Takes what a function of the C API returned, and throws if that failed.
  explicit Ref(PyObject* owned) : object_(owned) {
    if (owned == nullptr) throw PythonError{};
  }

  Ref(const Ref& other) : object_(other.object_) { Py_XINCREF(object_); }
  Ref(Ref&& other) noexcept : object_(other.release()) {}
  ~Ref() { Py_XDECREF(object_); }

  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }

  static Ref To(PyObject* borrowed) {
    Py_XINCREF(borrowed);
    return Ref(borrowed);
  }
  static Ref None() { return To(Py_None); }

  explicit operator bool() const { return object_ != nullptr; }
  PyObject* get() const { return object_; }
  PyObject* release() { return std::exchange(object_, nullptr); }

  Ref Attribute(const char* name) const { return Ref(PyObject_GetAttrString(object_, name)); }

  // The attribute, or no reference if it is None.
  Ref Optional(const char* name) const {
    Ref value = Attribute(name);
    return value.object_ == Py_None ? Ref() : value;
  }

  bool IsTrue() const {
    if (object_ == Py_True || object_ == Py_False) return object_ == Py_True;
    const int truth = PyObject_IsTrue(object_);
    if (truth < 0) throw PythonError{};
    return truth != 0;
  }

  template <class... Refs>
  Ref operator()(const Refs&... arguments) const {
    return Ref(PyObject_CallFunctionObjArgs(object_, arguments.get()..., nullptr));
  }

 private:
  PyObject* object_ = nullptr;
};

// Passes on the result of a function for which -1 may mean failure.
template <class Number>
Number Checked(Number result) {
  if (result == static_cast<Number>(-1) && PyErr_Occurred() != nullptr) throw PythonError{};
  return result;
}

// Text crosses in the file system's encoding, since much of it is paths.
Ref FromText(std::string_view text);
std::string ToText(PyObject* text);

// Lets other Python threads run while it lives.
class ReleasedGil {
 public:
  ReleasedGil() : thread_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ~ReleasedGil();

 private:
  PyThreadState* thread_;
};

// Takes it back for a while, on a thread that has released it.
class HeldGil {
 public:
  HeldGil() : state_(PyGILState_Ensure()) {}
  HeldGil(const HeldGil&) = delete;
  ~HeldGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

template <class Function>
auto WithoutGil(const Function& function) {
  const ReleasedGil released;
  return function();
}

// Runs the handlers of pending signals on a thread that has released the GIL. If one raises, it
// returns true and leaves the error set.
bool Interrupted();

// Sets Python's error indicator from the exception that is being handled.
void TranslateException();

// The edge of every function that Python calls. `body` returns a Ref.
template <class Body>
PyObject* Guarded(const Body& body) {
  try {
    return body().release();
  } catch (const PythonError&) {
    return nullptr;
  } catch (const std::exception&) {
    TranslateException();
    return nullptr;
  }
}

// A Python object that owns one `State`.
template <class State>
struct Boxed {
  PyObject header;
  State* state;

  static State& Of(PyObject* object) { return *reinterpret_cast<Boxed*>(object)->state; }

  template <class... Arguments>
  static Ref New(PyTypeObject* type, Arguments&&... arguments) {
    Ref object(PyType_GenericAlloc(type, 0));
    reinterpret_cast<Boxed*>(object.get())->state =
        new State{std::forward<Arguments>(arguments)...};
    return object;
  }

  static void Delete(PyObject* object) {
    PyTypeObject* type = Py_TYPE(object);
    delete reinterpret_cast<Boxed*>(object)->state;
    reinterpret_cast<freefunc>(PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF(reinterpret_cast<PyObject*>(type));
  }
};

}  // namespace warptune::python
