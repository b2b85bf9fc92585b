#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "emulator/isa/float_format.h"
#include "emulator/isa/linker.h"
#include "emulator/machine/program.h"

namespace warptune::emulator {

// One statement, as its instruction's definition sees it. The definition takes each modifier and
// operand that it implements. Anything left over rejects the statement, so a variant that nobody
// thought of cannot run as something else.
class Decoder {
 public:
  Decoder(Linker& linker, const Statement& statement);

  Instruction Decode();

  Linker& linker() { return linker_; }
  std::string_view mnemonic() const { return mnemonic_; }
  void set_role(Instruction::Role role) { instruction_.role = role; }
  // Without this, every operand steers the instruction.
  void Follow(Flow flow) { instruction_.flow = std::move(flow); }
  // Says that the operand which was taken last steers it, whatever the flow.
  void Steers(const char* use = kOperandUse);
  [[noreturn]] void Reject(const std::string& why) const;
  void RequireHopper() const;

  // Modifiers.
  bool Has(std::string_view modifier) const;
  bool Take(std::string_view modifier);
  void Expect(std::string_view modifier);
  // Which of these the statement has: its index, or -1. Choose insists on one.
  int TakeOneOf(std::initializer_list<std::string_view> modifiers);
  int Choose(std::initializer_list<std::string_view> modifiers);
  // For modifiers that cannot change what the emulator computes.
  void Ignore(std::initializer_list<std::string_view> modifiers);
  void IgnoreCacheHints();
  // Takes a memory order and scope, and says whether the access is stronger than .weak.
  bool TakeOrdering();
  bool HasType() const;
  bool HasFloatType() const;
  // Types and spaces come in the order in which they were written.
  Type TakeType();
  // For a type that ParseType does not know. It is taken only if no other comes before it.
  bool TakeFirstType(std::string_view name);
  Space TakeSpace();
  std::optional<Rounding> TakeRounding();
  // The dimensions of .m16n8k16.
  struct Shape {
    int m = 0, n = 0, k = 0;
  };
  Shape TakeShape();

  // Operands, which are taken in order.
  size_t operands_left() const { return statement_.operands.size() - next_; }
  bool has_operand() const { return operands_left() != 0; }
  const Operand& PeekOperand() const;
  bool NextIsPredicate() const;
  const Operand& TakeOperand();
  const Term& TakeScalar();
  Slot Source(Type type = {});
  Slot Control();  // A source that steers.
  // Here and in Results, a 128-bit register counts as two.
  std::vector<Slot> Sources(size_t count, Type type = {});
  Predicate Condition();
  uint64_t Immediate();
  // A register, or a variable whose address is meant.
  Address Value(Type type);
  // [address], or with `coordinates` [address, {x, y}].
  Address Memory(std::vector<Slot>* coordinates = nullptr);
  Slot Result();
  std::vector<Slot> Results(size_t count);
  // d or d|p. An absent flag is the sink.
  std::pair<Slot, Slot> ResultAndFlag();
  // A register, and what follows its dot in r.b0 or r.h10.
  struct Part {
    Slot slot;
    std::string selector;
  };
  Part SourcePart();
  Part ResultPart();

  Address Resolve(const Term& term, Type type = {});
  uint32_t Label(const Term& term) const;

 private:
  static constexpr const char* kOperandUse = "an operand that steers this instruction";

  void Define();
  std::pair<Term, std::string> TakeSelected();
  bool IsWide(const Term& term) const;
  Slot SourceSlot(const Term& term, Type type);
  Slot ResultSlot(const Term& term);

  Linker& linker_;
  const Statement& statement_;
  std::string_view mnemonic_;
  std::vector<std::string_view> modifiers_;
  size_t next_ = 0;
  size_t latest_operand_ = 0;  // Where its slots start in the instruction's operands.
  bool has_cache_policy_ = false;
  Instruction instruction_;
};

}  // namespace warptune::emulator
