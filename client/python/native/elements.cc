#include "client/python/native/elements.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "client/convert.h"
#include "client/python/native/convert.h"

namespace warptune::python {
namespace {

int64_t DenseBytes(const BufferLayout& layout) {
  return std::accumulate(layout.dims.begin(), layout.dims.end(), int64_t{layout.dtype->bytes},
                         std::multiplies());
}

// Calls `visit(offset, bytes)` with each stretch of elements that follow each other in memory too.
template <class Visit>
void ForEachRun(BufferLayout layout, const Visit& visit) {
  if (DenseBytes(layout) == 0) return;
  int64_t run = 1;
  while (!layout.dims.empty() && (layout.strides.back() == run || layout.dims.back() == 1)) {
    run *= layout.dims.back();
    layout.dims.pop_back();
    layout.strides.pop_back();
  }
  layout.ForEachElement([&](int64_t offset) { visit(offset, run * layout.dtype->bytes); });
}

BufferLayout ToLayout(const warptune::DType& dtype, PyObject* dims, PyObject* strides) {
  const client::Dims sizes = ToDims(dims), steps = ToDims(strides);
  BufferLayout layout{
      &dtype, {sizes.begin(), sizes.end()}, {steps.begin(), steps.end()}, dtype.bytes};
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    layout.bytes += std::max<int64_t>(sizes[axis] - 1, 0) * layout.strides.at(axis) * dtype.bytes;
  }
  return layout;
}

}  // namespace

Ref GatherElements(const std::byte* memory, const BufferLayout& layout) {
  Ref elements(PyBytes_FromStringAndSize(nullptr, DenseBytes(layout)));
  char* next = PyBytes_AsString(elements.get());
  ForEachRun(layout, [&](int64_t offset, int64_t bytes) {
    std::memcpy(std::exchange(next, next + bytes), memory + offset, bytes);
  });
  return elements;
}

Ref FromLayout(const BufferLayout& layout) {
  const auto number = [](int64_t value) { return Ref(PyLong_FromLongLong(value)); };
  return Tuple(TupleOf(layout.dims, number), TupleOf(layout.strides, number));
}

PyObject* ReorderElements(PyObject* /*module*/, PyObject* arguments) {
  return Guarded([&] {
    PyObject *elements, *name, *dims, *strides, *new_dims, *new_strides;
    Parse(arguments, "SU(OO)(OO)", &elements, &name, &dims, &strides, &new_dims, &new_strides);
    const warptune::DType& dtype = client::Described(ToDType(name));
    const BufferLayout from = ToLayout(dtype, dims, strides);
    const BufferLayout to = ToLayout(dtype, new_dims, new_strides);
    if (PyBytes_Size(elements) != DenseBytes(from)) Raise(PyExc_ValueError, "elements are missing");

    std::vector<std::byte> memory(std::max(from.bytes, to.bytes));
    const char* next = PyBytes_AsString(elements);
    ForEachRun(from, [&](int64_t offset, int64_t bytes) {
      std::memcpy(&memory[offset], std::exchange(next, next + bytes), bytes);
    });
    return GatherElements(memory.data(), to);
  });
}

}  // namespace warptune::python
