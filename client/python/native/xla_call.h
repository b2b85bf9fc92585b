// A kernel's launch from a program that XLA has compiled. Nothing here needs the GIL.
#pragma once

#include "client/python/native/xla_abi.h"
#include "warptune/client.h"

namespace warptune::xla {

// A failure of one of XLA's own functions, which goes back to it.
struct Refusal {
  Status* status;
};

// The frame's string attribute of that name. Throws client::Error if it has none.
std::string_view StringAttribute(const CallFrame& frame, std::string_view name);

// The attribute "arguments" has an item for each of the kernel's parameters, and a comma after
// each. An item is `*` for the frame's next operand or result, a number for a scalar, or empty for
// what is not passed. Throws client::Error or Refusal.
void Launch(const client::Kernel& kernel, client::Backend backend, const CallFrame& frame);

}  // namespace warptune::xla
