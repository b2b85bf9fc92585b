// What the module's types hold.
#pragma once

#include "client/python/native/framework.h"
#include "warptune/client.h"

namespace warptune::python {

struct ClientState {
  client::Client client;
  Frameworks frameworks = {};
  Ref observer = {};  // if set, it is called with each problem before that is launched
};

struct KernelState {
  KernelState(Ref client_object, client::Kernel opened);

  Ref owner;
  ClientState& client;
  client::Kernel kernel;
  std::vector<size_t> inputs, outputs;  // among the parameters; callers pass the first by position
  Ref positions;                        // of the parameters by name, and None for "out"
};

struct ConstantState {
  client::Constant constant = {};
  std::optional<client::Tensor> tensor = {};  // Borrowing it again would look like a change.
};

Ref MakeClientType();
Ref MakeConstantType();
Ref MakeKernelType();

}  // namespace warptune::python
