// Each family of instructions is a file that ends in its table. To add an instruction, write its
// definition and list it there.
#pragma once

#include <span>
#include <string_view>

#include "emulator/machine/program.h"

namespace warptune::emulator {

class Decoder;

// Reads a statement's modifiers and operands, once, and returns what executes it.
using Definition = Action (*)(Decoder&);

struct Opcode {
  std::string_view mnemonic;
  Definition define;
};

std::span<const Opcode> IntegerOpcodes();
std::span<const Opcode> BitOpcodes();
std::span<const Opcode> FloatOpcodes();
std::span<const Opcode> CompareOpcodes();
std::span<const Opcode> MoveOpcodes();
std::span<const Opcode> MemoryOpcodes();
std::span<const Opcode> ControlOpcodes();
std::span<const Opcode> CollectiveOpcodes();
std::span<const Opcode> BarrierOpcodes();
std::span<const Opcode> MbarrierOpcodes();
std::span<const Opcode> CopyOpcodes();
std::span<const Opcode> TensorMapOpcodes();
std::span<const Opcode> MmaOpcodes();
std::span<const Opcode> WgmmaOpcodes();
std::span<const Opcode> WmmaOpcodes();
std::span<const Opcode> VideoOpcodes();

// Null for an unknown mnemonic. Some, such as add, mean one thing for floats and one for integers.
Definition FindDefinition(std::string_view mnemonic, bool on_floats);

}  // namespace warptune::emulator
