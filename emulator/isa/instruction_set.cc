#include "emulator/isa/instruction_set.h"

namespace warptune::emulator {

Definition FindDefinition(std::string_view mnemonic, bool on_floats) {
  for (const std::span<const Opcode> family :
       {on_floats ? FloatOpcodes() : IntegerOpcodes(), MoveOpcodes(), MemoryOpcodes(), BitOpcodes(),
        CompareOpcodes(), ControlOpcodes(), CollectiveOpcodes(), BarrierOpcodes(),
        MbarrierOpcodes(), CopyOpcodes(), TensorMapOpcodes(), MmaOpcodes(), WgmmaOpcodes(),
        WmmaOpcodes(), VideoOpcodes()}) {
    for (const Opcode& opcode : family) {
      if (opcode.mnemonic == mnemonic) return opcode.define;
    }
  }
  return nullptr;
}

}  // namespace warptune::emulator
