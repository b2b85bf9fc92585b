#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "emulator/isa/decoder.h"
#include "emulator/machine/warp.h"

namespace warptune::emulator {

// Defines `op d, a, b...` as d = function(a, b...) in every active lane. Values are a register's
// raw bits, and `type` says only how to read a literal.
template <size_t kSources, typename F>
Action Lanewise(Decoder& decoder, Type type, F function, Flow flow = Flow::Mixed()) {
  decoder.Follow(std::move(flow));
  const Slot result = decoder.Result();
  std::array<Slot, kSources> sources;
  for (Slot& source : sources) source = decoder.Source(type);
  return [=](Warp& warp) {
    // Copies, so that the compiler need not reload them after each store.
    [&]<size_t... kIndex>(std::index_sequence<kIndex...>, const F local, uint64_t* out) {
      const std::array<const uint64_t*, kSources> in{warp[sources[kIndex]]...};
      for (const int lane : warp.lanes()) out[lane] = local(in[kIndex][lane]...);
    }(std::make_index_sequence<kSources>(), function, warp[result]);
  };
}

}  // namespace warptune::emulator
