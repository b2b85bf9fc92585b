// `_native.Constant`, which holds what kernels have prepared from one tensor.
#include "client/python/native/state.h"

namespace warptune::python {
namespace {

using ConstantObject = Boxed<ConstantState>;

PyObject* NewConstant(PyTypeObject* type, PyObject* /*arguments*/, PyObject* /*named*/) {
  return Guarded([&] { return ConstantObject::New(type); });
}

PyObject* ForgetContents(PyObject* self, PyObject* /*nothing*/) {
  return Guarded([&] {
    ConstantState& state = ConstantObject::Of(self);
    state.tensor.reset();
    state.constant.Changed();
    return Ref::None();
  });
}

PyObject* GetHeldBytes(PyObject* self, void* /*closure*/) {
  return PyLong_FromSize_t(ConstantObject::Of(self).constant.bytes());
}

}  // namespace

Ref MakeConstantType() {
  static PyMethodDef methods[] = {{"changed", ForgetContents, METH_NOARGS}, {}};
  static PyGetSetDef attributes[] = {{"bytes", GetHeldBytes}, {}};
  PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(NewConstant)},
                         {Py_tp_dealloc, reinterpret_cast<void*>(ConstantObject::Delete)},
                         {Py_tp_methods, methods},
                         {Py_tp_getset, attributes},
                         {}};
  PyType_Spec spec{"warptune._native.Constant", sizeof(ConstantObject), 0, Py_TPFLAGS_DEFAULT,
                   slots};
  return Ref(PyType_FromSpec(&spec));
}

}  // namespace warptune::python
