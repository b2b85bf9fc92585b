#include "base/home.h"
#include "client/convert.h"
#include "client/python/native/elements.h"
#include "client/python/native/openmp.h"
#include "client/python/native/state.h"
#include "client/python/native/xla_target.h"

namespace warptune::python {
namespace {

PyObject* CacheFolder(PyObject* /*module*/, PyObject* /*nothing*/) {
  return Guarded([] {
    return FromText(
        client::Public([] { return Home::Locate().ForDaemonsOnDemand(); }).cache.native());
  });
}

}  // namespace
}  // namespace warptune::python

// NOLINTNEXTLINE(bugprone-reserved-identifier): Python derives the name from the module's.
PyMODINIT_FUNC PyInit__native() {
  using namespace warptune::python;
  static PyMethodDef functions[] = {{"cache_folder", CacheFolder, METH_NOARGS},
                                    {"reorder", ReorderElements, METH_VARARGS},
                                    {"xla_handlers", XlaHandlers, METH_NOARGS},
                                    {"name_for_xla", NameForXla, METH_VARARGS},
                                    {}};
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, "warptune._native", nullptr, -1, functions};
  return Guarded([] {
    Ref module(PyModule_Create(&definition));
    Checked(PyModule_AddObjectRef(module.get(), "Client", MakeClientType().get()));
    Checked(PyModule_AddObjectRef(module.get(), "Constant", MakeConstantType().get()));
    Checked(PyModule_AddObjectRef(module.get(), "Kernel", MakeKernelType().get()));
    Checked(PyModule_AddStringConstant(module.get(), "version", WARPTUNE_VERSION));
    WatchForForks();
    return module;
  });
}
