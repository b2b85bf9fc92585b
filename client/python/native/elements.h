// Buffers' elements as Python's bytes, in row-major order.
#pragma once

#include "client/python/native/python.h"
#include "runtime/layout.h"

namespace warptune::python {

// `memory` is the host's.
Ref GatherElements(const std::byte* memory, const BufferLayout& layout);

// Its sizes and its strides.
Ref FromLayout(const BufferLayout& layout);

// `_native.reorder`.
PyObject* ReorderElements(PyObject* module, PyObject* arguments);

}  // namespace warptune::python
