#pragma once

#include "client/python/native/state.h"

namespace warptune::python {

// One call of a kernel: Python's arguments as the client library takes them.
class Invocation {
 public:
  Invocation(KernelState& kernel, PyObject* positional, PyObject* named);
  Invocation(const Invocation&) = delete;

  // The function that must take the call instead, if a framework has to see it; else none.
  Ref Dispatcher() const;

  // Borrows the tensors and converts the numbers. It comes before the rest.
  void Read();

  // First swaps each tensor whose layout does not suit for a dense copy.
  client::Call Prepare();
  client::Call PrepareBest();

  // What to tune for this call.
  client::Problem Problem();

  // Passes each buffer to `receive`, and returns the query and the device; see _native.pyi.
  Ref Capture(const Ref& receive, bool for_its_device);

  // Allocates what is missing, launches, and returns the outputs: none, one, or a tuple.
  Ref Launch(const client::Call& call);

 private:
  struct Slot {
    PyObject* given = nullptr;  // not the view's object, if that is a copy
    Framework* framework = nullptr;
    std::optional<View> view;
    Ref constant;  // which the view points to

    bool is_copy() const { return view && view->object.get() != given; }
  };

  template <class Attempt>
  auto WithCopies(const Attempt& attempt) {
    while (true) {
      try {
        return attempt();
      } catch (const client::Error& error) {
        const int index = error.parameter();
        if (error.code() != client::Error::Code::kLayout || index < 0 || slots_[index].is_copy())
          throw;
        Copy(index);
      }
    }
  }

  void Assign(size_t index, PyObject* value);
  void PlaceNamed(PyObject* name, PyObject* value);
  void Convert(size_t index);
  void CheckGradient(size_t index);
  void Borrow(size_t index, Ref tensor);
  void BorrowUnchanging(size_t index);
  void Copy(size_t index);
  bool HasAllConstants() const;
  void Enqueue(const client::Call& call);
  Ref Results(const client::Call& call) const;
  bool IsWritten(size_t index) const;

  KernelState& kernel_;
  const std::vector<client::Parameter>& parameters_;
  std::vector<Slot> slots_;
  std::vector<client::Argument> arguments_;
  const Slot* first_ = nullptr;       // tensor, whose framework supplies the outputs and the stream
  const Framework* asked_ = nullptr;  // last, whether it records gradients
  bool records_gradients_ = false;
};

}  // namespace warptune::python
