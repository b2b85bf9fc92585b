#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "emulator/machine/warp.h"

namespace warptune::emulator {

// A function that the driver supplies. It gets the local address of each argument.
struct SystemCall {
  size_t argument_count;
  uint32_t (*run)(Warp& warp, int lane, std::span<const uint64_t> arguments);
};

// Null unless `name` is what printf or assert compiles to.
const SystemCall* FindSystemCall(std::string_view name);

}  // namespace warptune::emulator
