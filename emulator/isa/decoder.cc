#include "emulator/isa/decoder.h"

#include <algorithm>
#include <charconv>

#include "emulator/error.h"
#include "emulator/isa/instruction_set.h"

namespace warptune::emulator {

Decoder::Decoder(Linker& linker, const Statement& statement)
    : linker_(linker), statement_(statement) {
  const std::string_view opcode = statement.opcode;
  size_t end = opcode.find('.');
  mnemonic_ = opcode.substr(0, end);
  while (end != std::string_view::npos) {
    const size_t start = end + 1;
    end = opcode.find('.', start);
    modifiers_.push_back(opcode.substr(start, end - start));
  }
}

Instruction Decoder::Decode() {
  instruction_.statement = &statement_;
  if (const std::optional<Term>& guard = statement_.guard) {
    instruction_.guard = {SourceSlot(*guard, {Type::kPredicate}), guard->negated};
  }
  instruction_.operands.clear();
  try {
    Define();
  } catch (const Error& error) {
    // Valid code that the emulator does not know matters only if a thread reaches it.
    if (!linker_.syntax().assembled) throw;
    const auto refuse = [text = std::string(error.what())](Warp&) {
      throw Error(Status::kNotSupported, text);
    };
    return {.action = refuse, .guard = instruction_.guard, .statement = &statement_};
  }
  return std::move(instruction_);
}

void Decoder::Define() {
  const Definition define = FindDefinition(mnemonic_, HasFloatType());
  if (define == nullptr) Reject("it is not implemented");
  instruction_.action = define(*this);
  if (has_cache_policy_) Control();
  if (!modifiers_.empty()) Reject("." + std::string(modifiers_[0]) + " is not implemented");
  if (has_operand()) Reject("it has too many operands");
  if (instruction_.flow.kind == Flow::kNone) {
    latest_operand_ = 0;
    Steers();
  } else if (instruction_.flow.kind != Flow::kOwn &&
             std::max(instruction_.operands.size(), instruction_.results.size()) >
                 Flow::kMaxOperands) {
    Reject("it has too many operands");
  }
}

void Decoder::Steers(const char* use) {
  for (size_t i = latest_operand_; i < instruction_.operands.size(); ++i) {
    instruction_.controls.push_back({instruction_.operands[i], use});
  }
  instruction_.operands.resize(latest_operand_);
}

void Decoder::Reject(const std::string& why) const {
  Fail(Status::kInvalidPtx, "%s: the emulator cannot run %s: %s",
       linker_.syntax().sources.Describe(statement_).c_str(), statement_.opcode.c_str(),
       why.c_str());
}

void Decoder::RequireHopper() const {
  if (linker_.syntax().architecture < 90) Reject("it needs sm_90");
}

bool Decoder::Has(std::string_view modifier) const {
  return std::ranges::find(modifiers_, modifier) != modifiers_.end();
}

bool Decoder::Take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

void Decoder::Expect(std::string_view modifier) { Choose({modifier}); }

int Decoder::TakeOneOf(std::initializer_list<std::string_view> modifiers) {
  for (const std::string_view& modifier : modifiers) {
    if (Take(modifier)) return &modifier - modifiers.begin();
  }
  return -1;
}

int Decoder::Choose(std::initializer_list<std::string_view> modifiers) {
  const int index = TakeOneOf(modifiers);
  if (index >= 0) return index;
  std::string why = "it is implemented only with";
  for (const std::string_view modifier : modifiers) why.append(" .").append(modifier);
  Reject(why);
}

void Decoder::Ignore(std::initializer_list<std::string_view> modifiers) {
  for (const std::string_view modifier : modifiers) Take(modifier);
}

void Decoder::IgnoreCacheHints() {
  has_cache_policy_ = Take("L2::cache_hint");
  Ignore({"ca", "cg", "cs", "lu", "cv", "wb", "wt", "nc"});
  std::erase_if(modifiers_, [](std::string_view modifier) {
    return modifier.starts_with("L1::") || modifier.starts_with("L2::");
  });
}

bool Decoder::TakeOrdering() {
  Ignore({"weak", "mmio", "cta", "cluster", "gpu", "sys"});
  return TakeOneOf({"volatile", "relaxed", "acquire", "release", "acq_rel", "sc"}) >= 0;
}

bool Decoder::HasType() const {
  return std::ranges::any_of(modifiers_, [](auto name) { return ParseType(name).has_value(); });
}

bool Decoder::HasFloatType() const {
  const std::optional<Type> type = modifiers_.empty() ? std::nullopt : ParseType(modifiers_.back());
  return type && type->is_float();
}

Type Decoder::TakeType() {
  for (const std::string_view modifier : modifiers_) {
    if (const std::optional<Type> type = ParseType(modifier)) {
      Take(modifier);
      return *type;
    }
  }
  Reject("its type is not implemented");
}

bool Decoder::TakeFirstType(std::string_view name) {
  const auto first = std::ranges::find_if(modifiers_, [](std::string_view modifier) {
    return ParseType(modifier) || modifier == "s4" || modifier == "u4" || modifier == "b1";
  });
  return first != modifiers_.end() && *first == name && Take(name);
}

Space Decoder::TakeSpace() {
  for (const std::string_view modifier : modifiers_) {
    if (const std::optional<Space> space = ParseSpace(modifier)) {
      Take(modifier);
      return *space;
    }
  }
  return Space::kGeneric;
}

std::optional<Rounding> Decoder::TakeRounding() {
  const int index = TakeOneOf({"rn", "rz", "rm", "rp", "rna"});
  return index < 0 ? std::nullopt : std::optional(static_cast<Rounding>(index));
}

Decoder::Shape Decoder::TakeShape() {
  for (const std::string_view modifier : modifiers_) {
    Shape shape;
    const char* at = modifier.begin();
    for (const auto& [letter, size] :
         {std::pair{'m', &shape.m}, {'n', &shape.n}, {'k', &shape.k}}) {
      if (at != modifier.end() && *at == letter) {
        at = std::from_chars(at + 1, modifier.end(), *size).ptr;
      }
    }
    if (at == modifier.end() && shape.m > 0 && shape.n > 0 && shape.k > 0) {
      Take(modifier);
      return shape;
    }
  }
  Reject("it has no shape");
}

const Operand& Decoder::PeekOperand() const {
  if (!has_operand()) Reject("it has too few operands");
  return statement_.operands[next_];
}

bool Decoder::NextIsPredicate() const {
  const std::vector<Term>& terms = PeekOperand().terms;
  return terms.size() == 1 &&
         linker_.RegisterType(terms[0].name).value_or(Type()).kind == Type::kPredicate;
}

bool Decoder::IsWide(const Term& term) const { return linker_.RegisterType(term.name) == kB128; }

const Operand& Decoder::TakeOperand() {
  const Operand& operand = PeekOperand();
  ++next_;
  latest_operand_ = instruction_.operands.size();
  return operand;
}

const Term& Decoder::TakeScalar() {
  const Operand& operand = TakeOperand();
  if (operand.terms.size() != 1 || operand.kind == Operand::kAddress) {
    Reject(Format("operand %zu must be a single value", next_));
  }
  return operand.terms[0];
}

Address Decoder::Resolve(const Term& term, Type type) {
  if (term.kind != Term::kName) {
    return {instruction_.operands.emplace_back(linker_.Constant(term.Bits(type)))};
  }
  std::optional<Slot> slot = linker_.FindRegister(term.name);
  if (!slot) slot = linker_.FindSpecial(term.name);
  if (slot) {
    instruction_.sources.push_back(*slot);
    instruction_.operands.push_back(*slot);
    return {*slot, term.value};
  }
  const std::optional<Address> address = linker_.FindAddress(term.name);
  if (!address) Reject(term.name + " is not declared");
  instruction_.operands.push_back(address->base);
  return {address->base, address->offset + term.value};
}

Slot Decoder::SourceSlot(const Term& term, Type type) {
  if (term.negated && type.kind != Type::kPredicate) Reject("it cannot negate " + term.name);
  const Address value = Resolve(term, type);
  if (value.offset == 0) return value.base;
  if (value.base != linker_.zero()) Reject("it cannot add an offset to " + term.name);
  return linker_.Constant(value.offset);
}

Slot Decoder::ResultSlot(const Term& term) {
  if (term.name == "_") return kSinkSlot;
  const std::optional<Slot> slot = linker_.FindRegister(term.name);
  if (!slot) Reject("its result must be a declared register");
  instruction_.results.push_back(*slot);
  return *slot;
}

Slot Decoder::Source(Type type) {
  const Term& term = TakeScalar();
  if (term.negated) Reject("it cannot negate " + term.name);
  return SourceSlot(term, type);
}

Slot Decoder::Control() {
  const Slot slot = Source();
  Steers();
  return slot;
}

std::vector<Slot> Decoder::Sources(size_t count, Type type) {
  std::vector<Slot> slots;
  const std::vector<Term>& terms = TakeOperand().terms;
  slots.reserve(count);
  for (const Term& term : terms) slots.push_back(SourceSlot(term, type));
  if (count == 2 && terms.size() == 1 && IsWide(terms[0])) {
    slots.push_back(instruction_.operands.emplace_back(slots[0] + 1));
  }
  if (slots.size() != count) Reject(Format("operand %zu must have %zu elements", next_, count));
  return slots;
}

Predicate Decoder::Condition() {
  const Term& term = TakeScalar();
  return {SourceSlot(term, {Type::kPredicate}), term.negated};
}

uint64_t Decoder::Immediate() {
  const Term& term = TakeScalar();
  if (term.kind != Term::kInteger) Reject(Format("operand %zu must be an integer", next_));
  return term.value;
}

Address Decoder::Value(Type type) { return Resolve(TakeScalar(), type); }

Address Decoder::Memory(std::vector<Slot>* coordinates) {
  const Operand& operand = TakeOperand();
  if (operand.kind != Operand::kAddress || (coordinates == nullptr && operand.terms.size() > 1)) {
    Reject(Format("operand %zu must be an address", next_));
  }
  for (size_t i = 1; i < operand.terms.size(); ++i) {
    coordinates->push_back(SourceSlot(operand.terms[i], kS32));
  }
  const Address address = Resolve(operand.terms[0]);
  Steers("this address");
  return address;
}

Slot Decoder::Result() { return ResultSlot(TakeScalar()); }

std::vector<Slot> Decoder::Results(size_t count) {
  std::vector<Slot> slots;
  const std::vector<Term>& terms = TakeOperand().terms;
  slots.reserve(count);
  for (const Term& term : terms) slots.push_back(ResultSlot(term));
  if (count == 2 && terms.size() == 1 && IsWide(terms[0])) {
    slots.push_back(instruction_.results.emplace_back(slots[0] + 1));
  }
  if (slots.size() != count) Reject(Format("operand %zu must have %zu elements", next_, count));
  return slots;
}

std::pair<Slot, Slot> Decoder::ResultAndFlag() {
  if (PeekOperand().kind != Operand::kPair) return {Result(), kSinkSlot};
  const std::vector<Slot> slots = Results(2);
  return {slots[0], slots[1]};
}

std::pair<Term, std::string> Decoder::TakeSelected() {
  Term term = TakeScalar();
  const size_t dot = std::min(term.name.find(".b"), term.name.find(".h"));
  if (dot == std::string::npos) return {term, ""};
  const std::string selector = term.name.substr(dot + 1);
  term.name.resize(dot);
  return {term, selector};
}

Decoder::Part Decoder::SourcePart() {
  const auto [term, selector] = TakeSelected();
  return {SourceSlot(term, kU32), selector};
}

Decoder::Part Decoder::ResultPart() {
  const auto [term, selector] = TakeSelected();
  return {ResultSlot(term), selector};
}

uint32_t Decoder::Label(const Term& term) const {
  const std::optional<uint32_t> pc = linker_.FindLabel(term.name);
  if (!pc) Reject(term.name + " is not a label");
  return *pc;
}

}  // namespace warptune::emulator
