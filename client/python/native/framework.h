#pragma once

#include <unordered_map>
#include <vector>

#include "client/python/native/dispatch_keys.h"
#include "client/python/native/view.h"

namespace warptune::python {

// One type of tensor. Whatever need not be quick is left to its adapter, from _frameworks.py.
class Framework {
 public:
  Framework(const Ref& type, Ref adapter, const Ref& example);

  bool IsSameAs(const Framework& other) const { return adapter_.get() == other.adapter_.get(); }
  bool synchronous() const { return synchronous_; }
  bool uses_openmp() const { return uses_openmp_; }

  // A type that is not plain expects to see each operation, and so may a tracer, a transform or a
  // mode. Then a call goes to Dispatcher(), a function of the kernel and the call's arguments.
  bool is_plain() const { return is_plain_; }
  bool MayIntercept() const;
  Ref Dispatcher() const { return adapter_.Attribute("dispatch"); }

  // Fills a new view. Raises if a kernel cannot read the tensor.
  void Borrow(Ref tensor, View& view);

  // For the view of a caller's tensor, whose memory may not hold its values: marks it as irregular
  // if a copy's would, and raises if it has none.
  void Inspect(View& view) const;

  // A `_native.Constant` that is up to date, or None if a change of the tensor would go unnoticed.
  // Borrowing looks like a change, unless Watch follows it.
  Ref ConstantOf(const Ref& tensor) const { return constant_of_(tensor); }
  void Watch(const Ref& tensor) const { adapter_.Attribute("watch")(tensor); }

  // The second may be asked only if the first is true.
  bool RecordsGradients() const;
  bool RequiresGradient(const Ref& tensor) const;

  // An uninitialised tensor. `like` is one of this framework's, on the same device.
  Ref Allocate(const client::Tensor& wanted, const Ref& like);

  Ref DenseCopy(const Ref& tensor) const { return adapter_.Attribute("dense_copy")(tensor); }
  void Assign(const Ref& to, const Ref& from) const { adapter_.Attribute("assign")(to, from); }

  // Tells the framework that a kernel has changed the tensor.
  void MarkWritten(const Ref& tensor) const;

  void* Stream(client::Device device) const;

 private:
  static constexpr int kAllocatorBits = 9;

  struct Allocator {
    client::Tensor makes;
    Ref allocate;
  };

  // Python functions, and what each returns while nothing intercepts the framework's operations.
  class Probes {
   public:
    explicit Probes(const Ref& usual_answers);

    bool AnyIsUnusual() const;

   private:
    std::vector<std::pair<Ref, Ref>> probes_;
  };

  Element NumpyElement(const Ref& array);

  Ref type_, adapter_;
  bool is_numpy_, immutable_, synchronous_, uses_openmp_, is_plain_;
  const ExchangeApi* exchange_api_;
  Ref export_, constant_of_, grad_enabled_, is_lazy_, mark_written_;
  DispatchKeys keys_;
  Probes probes_, keyed_probes_;
  Ref requires_grad_{PyUnicode_InternFromString("requires_grad")};
  std::vector<std::pair<Ref, Element>> numpy_elements_;  // by scalar type
  std::vector<Allocator> allocators_;                    // by a hash of what they make
};

// The frameworks that have been met.
class Frameworks {
 public:
  // Raises TypeError if the object is no tensor. The result stays valid.
  Framework& Of(PyObject* tensor);

 private:
  std::unordered_map<PyTypeObject*, Framework> by_type_;
};

}  // namespace warptune::python
