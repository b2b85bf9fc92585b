#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace warptune::emulator {

class Warp;

inline constexpr std::string_view kGroupScratchRegister = "%reserved_smem_offset_1";

// Identifies a register such as %tid.x, whose value is fixed for a thread's life.
struct SpecialRegister {
  uint8_t id = 0;
  uint8_t axis = 0;

  static std::optional<SpecialRegister> Find(std::string_view name);
  uint64_t Read(const Warp& warp, int lane) const;
};

}  // namespace warptune::emulator
