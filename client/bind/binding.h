#pragma once

#include <memory>

#include "base/error.h"
#include "client/bind/overload.h"
#include "runtime/dtype.h"
#include "runtime/layout.h"
#include "warptune/client.h"
#include "warptune/v1/service.pb.h"

namespace warptune::client {

// What a launch expects of one of its arguments.
struct Slot {
  enum Role { kAbsent, kInput, kOutput, kScalar };

  Role role = kAbsent;
  uint32_t argument = 0;  // in the plan
  const warptune::DType* dtype = nullptr;
  const std::string* name = nullptr;

  Tensor tensor = {};  // its strides are set, and its address means nothing
  bool dense = true;
  bool aligned = true;
  int64_t bytes = 0;

  std::optional<uint64_t> default_word = {};
  bool structural = false;
};

// A call's arguments, understood.
struct Binding {
  std::shared_ptr<const v1::Signature> signature;
  const Overload* overload = nullptr;  // in the signature
  Inference inference;
  Scope scope;              // the shape, the strides and the structural scalars
  std::vector<Slot> slots;  // one for each parameter
  bool empty = false;       // no output has an element

  // All but the device.
  v1::Query ToQuery() const;

  // Throws InvalidInput unless the plan takes the arguments as the signature said that it would.
  void CheckPlan(const v1::LaunchPlan& plan) const;
};

warptune::Error TemplateChanged(const v1::Signature& signature);

// The first tensor's device. Throws InvalidInput if there is none, or another is elsewhere.
Device DeviceOf(Arguments arguments);

// A scalar as a kernel takes it. Throws InvalidInput if it is no number, or does not fit.
uint64_t ScalarWord(const Slot& slot, const Argument& argument);

// `problem` has what the caller chose, and the rest is read from the arguments. They have their
// axes in the order of `spelled`, which is `signature` or the same with another layout. Throws
// InvalidInput, or an Error of kLayout.
Binding Bind(std::shared_ptr<const v1::Signature> signature, const v1::Signature& spelled,
             Problem problem, Arguments arguments);

}  // namespace warptune::client
