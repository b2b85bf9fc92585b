#pragma once

#include <string>

#include "warptune/client.h"
#include "warptune/v1/signature.pb.h"

namespace warptune::client {

// A template's arguments for one of its dtypes.
using Overload = v1::Signature::Form;

// The position of the overload that takes these tensors' dtypes, and has `dtype` unless that is
// empty. Throws InvalidInput, saying what is missing, unwanted or of the wrong type.
int ChooseOverload(const v1::Signature& signature, const std::string& dtype, Arguments arguments);

// The same tensors in the same memory, with their axes in the order that they have in `spelled`.
// Throws InvalidInput if they are not the same axes.
Overload Reordered(const Overload& overload, const Overload& spelled);

}  // namespace warptune::client
