#pragma once

#include <map>
#include <string>
#include <vector>

#include "emulator/machine/program.h"
#include "emulator/ptx/syntax.h"

namespace warptune::emulator {

// The addresses of a module's global and constant variables, and of its functions.
using Symbols = std::map<std::string, uint64_t>;

// Turns a kernel, and the functions that it can reach, into a program. Names get their slots and
// addresses as the instructions' decoders ask for them.
class Linker {
 public:
  // Throws kInvalidPtx, naming the instruction, for any in PTX text that the emulator does not
  // know.
  static Program Link(const Syntax& syntax, const Symbols& symbols, int kernel_index);

  const Syntax& syntax() const { return *program_.syntax; }

  // These look up from the scope of the statement being decoded.
  std::optional<Slot> FindRegister(const std::string& name);
  std::optional<Type> RegisterType(const std::string& name) const;
  std::optional<Slot> FindSpecial(const std::string& name);
  std::optional<Address> FindAddress(const std::string& name);
  std::optional<uint32_t> FindLabel(const std::string& name) const;
  const std::vector<Term>* FindBranchTargets(const std::string& name) const;
  std::optional<int> FindFunction(const std::string& name) const;

  Slot Constant(uint64_t value);
  Slot zero() { return Constant(0); }
  // Has a function linked too.
  void Require(int function_index);

 private:
  Linker(const Syntax& syntax, const Symbols& symbols) : symbols_(symbols) {
    program_.syntax = &syntax;
  }

  void LinkFunction(int index);
  Address Allocate(const Variable& variable);
  std::vector<Extent> AllocateAll(const std::vector<Variable>& variables);
  const Variable* FindVariable(const std::string& name) const;

  const Symbols& symbols_;
  Program program_;
  std::vector<int> required_;
  std::map<uint64_t, Slot> constants_;
  std::map<std::string, Slot> specials_;
  std::map<const Variable*, Address> addresses_;
  Slot dynamic_shared_ = kSinkSlot;
  uint64_t dynamic_shared_alignment_ = 1;

  const Function* function_ = nullptr;
  Routine* routine_ = nullptr;
  int scope_ = 0;
  std::map<std::pair<int, std::string>, Slot> registers_;
};

}  // namespace warptune::emulator
