#include "client/python/native/framework.h"

#include <algorithm>

#include "client/python/native/convert.h"

namespace warptune::python {
namespace {

bool SameKind(const client::Tensor& a, const client::Tensor& b) {
  return a.dtype == b.dtype && a.device == b.device && std::ranges::equal(a.dims, b.dims) &&
         std::ranges::equal(a.strides, b.strides);
}

}  // namespace

Framework::Framework(const Ref& type, Ref adapter, const Ref& example)
    : type_(type),
      adapter_(std::move(adapter)),
      is_numpy_(adapter_.Attribute("is_numpy").IsTrue()),
      immutable_(adapter_.Attribute("immutable").IsTrue()),
      synchronous_(adapter_.Attribute("synchronous").IsTrue()),
      uses_openmp_(adapter_.Attribute("uses_openmp").IsTrue()),
      is_plain_(adapter_.Attribute("is_plain")(type).IsTrue()),
      exchange_api_(immutable_ ? nullptr : FindExchangeApi(type)),
      export_(adapter_.Attribute("export")),
      constant_of_(adapter_.Attribute("constant_of")),
      grad_enabled_(adapter_.Optional("grad_enabled")),
      is_lazy_(adapter_.Optional("is_lazy")),
      mark_written_(adapter_.Optional("mark_written")),
      keys_(adapter_.Attribute("locate_keys")(example)),
      probes_(adapter_.Attribute("probes")),
      keyed_probes_(adapter_.Attribute("keyed_probes")),
      allocators_(size_t{1} << kAllocatorBits) {
  // With the table, launches go to the framework's own stream, and need no waiting for.
  if (exchange_api_ != nullptr) synchronous_ = false;
}

Framework::Probes::Probes(const Ref& usual_answers) {
  ForEachEntry(usual_answers.get(), [&](PyObject* ask, PyObject* usual) {
    probes_.emplace_back(Ref::To(ask), Ref::To(usual));
  });
}

bool Framework::Probes::AnyIsUnusual() const {
  return std::ranges::any_of(probes_, [](const std::pair<Ref, Ref>& probe) {
    const Ref answer(PyObject_CallNoArgs(probe.first.get()));
    return Checked(PyObject_RichCompareBool(answer.get(), probe.second.get(), Py_NE)) != 0;
  });
}

bool Framework::MayIntercept() const {
  return probes_.AnyIsUnusual() || (keys_.MayInterceptThisThread() && keyed_probes_.AnyIsUnusual());
}

void Framework::Borrow(Ref tensor, View& view) {
  if (!is_plain_) adapter_.Attribute("require_memory")(type_);
  view.object = std::move(tensor);
  if (is_numpy_) {
    ViewNumpyArray(view.object.get(), NumpyElement(view.object), view);
  } else if (exchange_api_ != nullptr) {
    ViewThroughExchangeApi(*exchange_api_, view.object.get(), view);
  } else {
    ViewCapsule(export_(view.object), view);
  }
  view.read_only |= immutable_;
}

void Framework::Inspect(View& view) const {
  if (is_lazy_ && keys_.MayBeLazy(view.object.get())) {
    view.irregular = is_lazy_(view.object).IsTrue();
  }
  if (!view.irregular && view.tensor.data == nullptr &&
      std::ranges::count(view.tensor.dims, 0) == 0) {
    throw client::Error(client::Error::Code::kInvalidInput, "it has no memory of its own");
  }
}

bool Framework::RecordsGradients() const { return grad_enabled_ && grad_enabled_().IsTrue(); }

bool Framework::RequiresGradient(const Ref& tensor) const {
  return Ref(PyObject_GetAttr(tensor.get(), requires_grad_.get())).IsTrue();
}

Element Framework::NumpyElement(const Ref& array) {
  PyObject* const scalar_type = NumpyScalarType(array.get());
  for (const auto& [type, element] : numpy_elements_) {
    if (type.get() == scalar_type) return element;
  }
  const client::DType dtype = ToDType(adapter_.Attribute("dtype_of")(array).get());
  const Element element{dtype, client::SizeOf(dtype)};
  numpy_elements_.emplace_back(Ref::To(scalar_type), element);
  return element;
}

Ref Framework::Allocate(const client::Tensor& wanted, const Ref& like) {
  auto hash = static_cast<uint64_t>(wanted.dtype) << 8 | wanted.device.ordinal;
  for (const int64_t size : wanted.dims) hash = (hash + size) * 0x9e3779b97f4a7c15;
  Allocator& kept = allocators_[hash >> (64 - kAllocatorBits)];
  if (kept.allocate && SameKind(kept.makes, wanted)) return Ref(kept.allocate)();

  const Ref allocate = adapter_.Attribute("allocator")(
      FromText(client::Name(wanted.dtype)), FromDims(wanted.dims), FromDims(wanted.strides), like);
  kept = {wanted, allocate};
  return allocate();
}

void Framework::MarkWritten(const Ref& tensor) const {
  if (mark_written_) mark_written_(Ref(PyTuple_Pack(1, tensor.get())));
}

void* Framework::Stream(client::Device device) const {
  if (exchange_api_ != nullptr) return CurrentStream(*exchange_api_, device);
  const Ref stream = adapter_.Attribute("stream")(Ref(PyLong_FromLong(device.ordinal)));
  return reinterpret_cast<void*>(Checked(PyLong_AsUnsignedLongLong(stream.get())));
}

Framework& Frameworks::Of(PyObject* tensor) {
  PyTypeObject* const key = Py_TYPE(tensor);
  if (const auto found = by_type_.find(key); found != by_type_.end()) return found->second;
  const Ref type = Ref::To(reinterpret_cast<PyObject*>(key));
  const Ref module(PyImport_ImportModule("warptune._frameworks"));
  // Python code may let another thread in, so none runs while the map is being changed.
  Framework framework(type, module.Attribute("adapter_for")(type), Ref::To(tensor));
  return by_type_.try_emplace(key, std::move(framework)).first->second;
}

}  // namespace warptune::python
