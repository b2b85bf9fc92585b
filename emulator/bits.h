#pragma once

#include <bit>
#include <cstdint>

namespace warptune::emulator {

static_assert(std::endian::native == std::endian::little, "memory is shared with a GPU's layout");

constexpr uint64_t LowBits(int count) { return count >= 64 ? ~0UL : (1UL << count) - 1; }

constexpr uint64_t RoundUp(uint64_t value, uint64_t step) {
  return (value + step - 1) / step * step;
}

inline float AsFloat(uint64_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }
inline double AsDouble(uint64_t bits) { return std::bit_cast<double>(bits); }

// The positions of a mask's set bits, lowest first: `for (int lane : SetBits(mask))`.
class SetBits {
 public:
  explicit SetBits(uint32_t mask) : mask_(mask) {}
  SetBits begin() const { return *this; }
  SetBits end() const { return SetBits(0); }
  int operator*() const { return __builtin_ctz(mask_); }
  void operator++() { mask_ &= mask_ - 1; }
  bool operator==(const SetBits&) const = default;

 private:
  uint32_t mask_;
};

}  // namespace warptune::emulator
