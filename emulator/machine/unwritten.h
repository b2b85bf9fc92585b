// Which bits of registers and memory depend on shared memory that nothing wrote. Reading such
// memory is harmless until the value is used. None of this takes room or time before such a read.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "emulator/machine/program.h"

namespace warptune::emulator {

// A read of a byte that nothing had written.
struct UnwrittenRead {
  uint64_t pc : 24;
  uint64_t offset : 24;
  uint64_t thread : 16;  // Within the cluster.
};

// The unwritten bits of one value, and a read that they come from.
struct Unwritten {
  uint64_t bits;
  UnwrittenRead read;

  explicit operator bool() const { return bits != 0; }
  // Other bits that come from the same read.
  Unwritten With(uint64_t other_bits) const { return {other_bits, read}; }
  // For a result that depends on every bit.
  Unwritten Whole() const { return With(bits != 0 ? ~0UL : 0); }
  Unwritten Field(int first, int count) const { return With(bits >> first & LowBits(count)); }
  Unwritten operator<<(int count) const { return With(bits << count); }
  Unwritten operator|(const Unwritten& other) const {
    return {bits | other.bits, bits != 0 ? read : other.read};
  }
};

// Those of a warp's registers.
class UnwrittenRegisters {
 public:
  explicit UnwrittenRegisters(const Program& program) : widths_(program.register_bits) {}

  // False until a register has held an unwritten bit.
  bool in_use() const { return values_ != nullptr; }

  uint32_t lanes(Slot slot) const { return in_use() ? lanes_[slot] : 0; }
  Unwritten Get(Slot slot, int lane) const {
    return (lanes(slot) >> lane & 1) != 0 ? values_[slot * kWarpSize + lane] : Unwritten{};
  }
  // Drops the bits that lie above the register's declared type.
  void Set(Slot slot, int lane, Unwritten value);
  void Clear(Slot slot, uint32_t lanes) {
    if (in_use()) lanes_[slot] &= ~lanes;
  }

 private:
  std::span<const uint8_t> widths_;
  std::vector<uint32_t> lanes_;
  std::unique_ptr<Unwritten[]> values_;  // Each means something only while `lanes_` says so.
};

// Those that stores have put in a block's shared memory, or on a thread's stack.
class UnwrittenBytes {
 public:
  bool in_use() const { return !bytes_.empty(); }

  bool Meets(uint64_t offset, uint64_t count) const {
    for (uint64_t at = offset; at < std::min(offset + count, bytes_.size()); ++at) {
      if (bytes_[at]) return true;
    }
    return false;
  }
  Unwritten Get(uint64_t offset) const {
    return offset < bytes_.size() ? bytes_[offset] : Unwritten{};
  }
  // For a value of at most 8 bytes.
  void Set(uint64_t offset, int count, Unwritten value);
  void Clear(uint64_t offset, uint64_t count) {
    for (uint64_t at = offset; at < std::min(offset + count, bytes_.size()); ++at) bytes_[at] = {};
  }

 private:
  std::vector<Unwritten> bytes_;
};

// Executes an instruction in a warp whose registers may hold unwritten bits, and passes them on as
// its Flow says. `group` is the lanes at the instruction, before its guard chose among them.
void ExecuteFollowing(Warp& warp, const Instruction& instruction, uint32_t group);

// Throws a finding if `value` has an unwritten bit. `use` says what depends on it.
void RequireWritten(const Warp& warp, int lane, Unwritten value, const char* use);

}  // namespace warptune::emulator
