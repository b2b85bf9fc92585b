#pragma once

#include "client/call.h"

namespace warptune::client {

// What the call's preparing steps make of these arguments, whose words are given. It is kept by the
// first of their Constants, and made now if need be. Null if one of those inputs has no Constant.
// The context must have been entered.
std::shared_ptr<std::byte[]> KeptPreparation(const Call::State& call, Arguments arguments,
                                             std::span<uint64_t> words, const WorkQueue& queue);

}  // namespace warptune::client
