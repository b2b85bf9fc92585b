// The target of XLA's custom calls, and the module's functions for it. See _native.pyi.
#pragma once

#include "client/python/native/python.h"

namespace warptune::python {

PyObject* XlaHandlers(PyObject* module, PyObject* nothing);
PyObject* NameForXla(PyObject* module, PyObject* arguments);

}  // namespace warptune::python
