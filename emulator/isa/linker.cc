#include "emulator/isa/linker.h"

#include <algorithm>
#include <charconv>

#include "emulator/isa/decoder.h"

namespace warptune::emulator {
namespace {

constexpr const char* kTritonSharedMemory = "global_smem";

const Scope::Registers* FindDeclaration(const Scope& scope, const std::string& name) {
  const auto lone = scope.registers.find(name);
  if (lone != scope.registers.end() && lone->second.count == 0) return &lone->second;
  const size_t digits = name.find_last_not_of("0123456789") + 1;
  const auto range = scope.registers.find(name.substr(0, digits));
  uint64_t index = ~0UL;
  std::from_chars(name.data() + digits, name.data() + name.size(), index);
  return range != scope.registers.end() && index < range->second.count ? &range->second : nullptr;
}

const Variable* Named(const std::vector<Variable>& variables, const std::string& name) {
  const auto found = std::ranges::find(variables, name, &Variable::name);
  return found == variables.end() ? nullptr : &*found;
}

// Appends a variable to a region of `size` bytes, and returns its offset.
uint64_t Append(const Variable& variable, uint64_t& size) {
  const uint64_t offset = RoundUp(size, variable.alignment);
  size = offset + variable.bytes;
  return offset;
}

}  // namespace

Program Linker::Link(const Syntax& syntax, const Symbols& symbols, int kernel_index) {
  Linker linker(syntax, symbols);
  Program& program = linker.program_;
  program.kernel_index = kernel_index;
  program.replicates_stores = Named(syntax.variables, kTritonSharedMemory) != nullptr;
  program.routines.resize(syntax.functions.size());
  linker.dynamic_shared_ = program.slot_count++;
  linker.Require(kernel_index);
  while (!linker.required_.empty()) {
    const int index = linker.required_.back();
    linker.required_.pop_back();
    linker.LinkFunction(index);
  }
  program.static_shared_bytes =
      RoundUp(program.static_shared_bytes, linker.dynamic_shared_alignment_);
  program.constants.push_back({linker.dynamic_shared_, kSharedBase + program.static_shared_bytes});
  program.register_bits.resize(program.slot_count);
  return std::move(program);
}

void Linker::Require(int function_index) {
  Routine& routine = program_.routines[function_index];
  if (routine.linked || syntax().functions[function_index].scopes.empty()) return;
  routine.linked = true;
  required_.push_back(function_index);
}

void Linker::LinkFunction(int index) {
  function_ = &syntax().functions[index];
  routine_ = &program_.routines[index];
  registers_.clear();
  routine_->entry = program_.code.size();
  routine_->frame = program_.slot_count++;
  if (function_->is_kernel) {
    for (const Variable& parameter : function_->parameters) {
      const uint64_t offset = Append(parameter, program_.parameter_bytes);
      addresses_[&parameter] = {zero(), kParamWindow + offset};
      routine_->parameters.push_back({offset, parameter.bytes});
    }
  } else {
    routine_->parameters = AllocateAll(function_->parameters);
    routine_->results = AllocateAll(function_->results);
  }
  for (const Statement& statement : function_->body) {
    scope_ = statement.scope;
    program_.code.push_back(Decoder(*this, statement).Decode());
  }
  // A function may simply run off its end.
  static const Statement kReturn{.opcode = "ret"};
  scope_ = 0;
  program_.code.push_back(Decoder(*this, kReturn).Decode());
  routine_->end_slot = program_.slot_count;
}

Address Linker::Allocate(const Variable& variable) {
  const auto [entry, fresh] = addresses_.try_emplace(&variable);
  Address& address = entry->second;
  if (!fresh) return address;
  if (variable.space != Space::kShared) {
    address = {routine_->frame, Append(variable, routine_->frame_bytes)};
  } else if (variable.bytes != 0) {
    address = {zero(), kSharedBase + Append(variable, program_.static_shared_bytes)};
  } else {
    // Its address is known only when every static variable has been seen.
    dynamic_shared_alignment_ = std::max(dynamic_shared_alignment_, variable.alignment);
    address = {dynamic_shared_};
  }
  return address;
}

std::vector<Extent> Linker::AllocateAll(const std::vector<Variable>& variables) {
  std::vector<Extent> extents;
  extents.reserve(variables.size());
  for (const Variable& variable : variables) {
    extents.push_back({Allocate(variable).offset, variable.bytes});
  }
  return extents;
}

std::optional<Slot> Linker::FindRegister(const std::string& name) {
  for (int scope = scope_; scope >= 0; scope = function_->scopes[scope].parent) {
    const Scope::Registers* declared = FindDeclaration(function_->scopes[scope], name);
    if (declared == nullptr) continue;
    const auto [entry, fresh] = registers_.try_emplace({scope, name}, program_.slot_count);
    if (fresh) {
      const Type type = declared->type;
      program_.register_bits.resize(program_.slot_count);
      program_.slot_count += type == kB128 ? 2 : 1;
      program_.register_bits.resize(program_.slot_count, std::min(type.bits * type.count, 64));
    }
    return entry->second;
  }
  return std::nullopt;
}

std::optional<Type> Linker::RegisterType(const std::string& name) const {
  for (int scope = scope_; scope >= 0; scope = function_->scopes[scope].parent) {
    if (const Scope::Registers* found = FindDeclaration(function_->scopes[scope], name)) {
      return found->type;
    }
  }
  return std::nullopt;
}

std::optional<Slot> Linker::FindSpecial(const std::string& name) {
  const std::optional<SpecialRegister> special = SpecialRegister::Find(name);
  if (!special) return std::nullopt;
  program_.uses_group_scratch |= name == kGroupScratchRegister;
  const auto [entry, fresh] = specials_.try_emplace(name, program_.slot_count);
  if (fresh) program_.specials.push_back({program_.slot_count++, *special});
  return entry->second;
}

const Variable* Linker::FindVariable(const std::string& name) const {
  for (int scope = scope_; scope >= 0; scope = function_->scopes[scope].parent) {
    if (const Variable* found = Named(function_->scopes[scope].variables, name)) return found;
  }
  for (const auto* list : {&function_->parameters, &function_->results, &syntax().variables}) {
    if (const Variable* found = Named(*list, name)) return found;
  }
  return nullptr;
}

std::optional<Address> Linker::FindAddress(const std::string& name) {
  const Variable* variable = FindVariable(name);
  if (variable != nullptr && variable->space != Space::kGlobal &&
      variable->space != Space::kConst) {
    return Allocate(*variable);
  }
  const auto symbol = symbols_.find(name);
  if (symbol == symbols_.end()) return std::nullopt;
  return Address{zero(), symbol->second};
}

std::optional<uint32_t> Linker::FindLabel(const std::string& name) const {
  for (int scope = scope_; scope >= 0; scope = function_->scopes[scope].parent) {
    const auto& labels = function_->scopes[scope].labels;
    if (labels.contains(name)) return routine_->entry + labels.at(name);
  }
  return std::nullopt;
}

const std::vector<Term>* Linker::FindBranchTargets(const std::string& name) const {
  for (int scope = scope_; scope >= 0; scope = function_->scopes[scope].parent) {
    const auto& lists = function_->scopes[scope].branch_targets;
    if (lists.contains(name)) return &lists.at(name);
  }
  return nullptr;
}

std::optional<int> Linker::FindFunction(const std::string& name) const {
  const auto found = std::ranges::find(syntax().functions, name, &Function::name);
  if (found == syntax().functions.end()) return std::nullopt;
  return found - syntax().functions.begin();
}

Slot Linker::Constant(uint64_t value) {
  const auto [entry, fresh] = constants_.try_emplace(value, program_.slot_count);
  if (fresh) program_.constants.push_back({program_.slot_count++, value});
  return entry->second;
}

}  // namespace warptune::emulator
