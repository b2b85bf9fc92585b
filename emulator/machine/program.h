#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "emulator/machine/flow.h"
#include "emulator/machine/special_registers.h"
#include "emulator/ptx/syntax.h"

namespace warptune::emulator {

class Warp;

inline constexpr int kWarpSize = 32;
inline constexpr uint32_t kAllLanes = ~0U;

// Where each state space lies in the generic one. Parameters and local memory use their generic
// addresses throughout, and lie low enough to fit a 32-bit register.
inline constexpr uint64_t kWindowBytes = 1UL << 28;
inline constexpr uint64_t kParamWindow = 1 * kWindowBytes;
inline constexpr uint64_t kLocalWindow = 2 * kWindowBytes;
inline constexpr uint64_t kFunctionWindow = 3 * kWindowBytes;
inline constexpr uint64_t kSharedWindow = 1UL << 40;
// The driver keeps the first kilobyte of a block's shared memory for itself.
inline constexpr uint32_t kSharedBase = 1024;
// At its end lies what cooperative groups need for tiles of several warps.
inline constexpr uint32_t kGroupScratch = kSharedBase - 288;
inline constexpr uint64_t kMaxStackBytes = 512 << 10;

// A row of the register file: 64 bits for each lane. Literals and special registers have rows
// too, so that an instruction never asks what kind of operand it has.
using Slot = uint32_t;
inline constexpr Slot kSinkSlot = 0;  // Takes the results that nobody wants.

struct Predicate {
  Slot slot = kSinkSlot;
  bool negated = false;
};

struct Address {
  Slot base = kSinkSlot;
  uint64_t offset = 0;
};

// Executes one instruction on a warp's active lanes.
using Action = std::function<void(Warp&)>;

struct Instruction {
  // How the instruction may use a register that an unfinished wgmma will write.
  enum Role : uint8_t { kConsumes, kCopies, kAccumulates };

  // An operand that must not be unwritten, and what a finding calls it.
  struct Control {
    Slot slot;
    const char* use;
  };

  Action action;
  std::optional<Predicate> guard;
  Role role = kConsumes;
  std::vector<Slot> sources, results;
  const Statement* statement = nullptr;

  Flow flow;
  std::vector<Slot> operands;  // What `flow` speaks of, literals included.
  std::vector<Control> controls;
};

struct Extent {
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

// A function, linked into a program.
struct Routine {
  bool linked = false;
  uint32_t entry = 0;
  uint64_t frame_bytes = 0;
  std::vector<Extent> parameters, results;  // In the frame, or for a kernel in the param space.
  Slot frame = kSinkSlot;                   // Holds the frame's address, and is the first slot.
  Slot end_slot = kSinkSlot;
};

// A kernel and all that it calls, ready to run. It points into the syntax that it was made from.
struct Program {
  struct Constant {
    Slot slot;
    uint64_t value;
  };
  struct Special {
    Slot slot;
    SpecialRegister source;
  };

  const Syntax* syntax = nullptr;
  int kernel_index = 0;
  std::vector<Instruction> code;
  std::vector<Routine> routines;  // One for each of the syntax's functions.
  std::vector<Constant> constants;
  std::vector<Special> specials;
  Slot slot_count = 1;
  std::vector<uint8_t> register_bits;  // For each slot. Zero unless it is a declared register.
  bool uses_group_scratch = false;
  // Triton lets all threads that hold a value store it, though each may have rounded it otherwise.
  bool replicates_stores = false;
  uint64_t parameter_bytes = 0;
  uint64_t static_shared_bytes = 0;  // Padded to where dynamic shared memory starts.

  const Function& kernel() const { return syntax->functions[kernel_index]; }
  const Routine& main() const { return routines[kernel_index]; }
  std::string Locate(uint32_t pc) const { return syntax->sources.Describe(*code[pc].statement); }
};

}  // namespace warptune::emulator
