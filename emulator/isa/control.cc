// Branches, calls and exits. A routine has one set of registers, so a call saves them only when
// it recurses. Arguments and results live in the frames, in local memory.
#include <algorithm>
#include <cstring>

#include "emulator/isa/decoder.h"
#include "emulator/isa/instruction_set.h"
#include "emulator/isa/system_calls.h"
#include "emulator/machine/grid.h"
#include "emulator/machine/memory_access.h"

namespace warptune::emulator {
namespace {

constexpr uint64_t kFrameAlignment = 128;

Action DefineBra(Decoder& d) {
  d.Ignore({"uni"});
  const uint32_t target = d.Label(d.TakeScalar());
  return [=](Warp& w) { w.Jump(w.active(), target); };
}

Action DefineBrx(Decoder& d) {
  d.Expect("idx");
  d.Ignore({"uni"});
  const Slot index = d.Source();
  const std::vector<Term>* labels = d.linker().FindBranchTargets(d.TakeScalar().name);
  if (labels == nullptr) d.Reject("its list of targets is not declared");
  std::vector<uint32_t> targets;
  for (const Term& label : *labels) targets.push_back(d.Label(label));
  return [=](Warp& w) {
    for (const int lane : w.lanes()) {
      const uint32_t choice = w[index][lane];
      if (choice >= targets.size()) {
        w.Report(lane, Status::kIllegalInstruction,
                 Format("illegal instruction: there is no branch target %u", choice));
      }
      w.Jump(1U << lane, targets[choice]);
    }
  };
}

void CopyParameter(Warp& w, int lane, uint64_t to, uint64_t from, uint64_t bytes) {
  const Place target = Resolve(w, lane, to, {Space::kLocal, bytes, 1, true});
  const Place source = Resolve(w, lane, from, {Space::kLocal, bytes, 1, false});
  std::memmove(target.data, source.data, bytes);
  if (w.thread(lane).unwritten.in_use()) CopyUnwritten(w, lane, target, source, bytes);
}

std::vector<uint64_t> EvaluateAll(Warp& w, int lane, const std::vector<Address>& addresses) {
  std::vector<uint64_t> values;
  values.reserve(addresses.size());
  for (const Address address : addresses) values.push_back(w.Evaluate(address, lane));
  return values;
}

void EnterRoutine(Warp& w, int lane, const Routine& routine, const std::vector<uint64_t>& arguments,
                  std::vector<uint64_t> results) {
  Thread& thread = w.thread(lane);
  Thread::Call call{&routine, w.pc() + 1, thread.stack.size(), std::move(results)};
  if (std::ranges::count(thread.calls, &routine, &Thread::Call::routine) != 0) {
    for (Slot slot = routine.frame; slot < routine.end_slot; ++slot) {
      call.saved_registers.push_back(w[slot][lane]);
      call.saved_unwritten.push_back(w.unwritten().Get(slot, lane));
    }
  }
  // Even an empty frame takes room, so that endless recursion ends.
  const uint64_t frame = RoundUp(thread.stack.size() + 1, kFrameAlignment);
  if (frame + routine.frame_bytes > kMaxStackBytes) {
    w.Report(lane, Status::kIllegalAddress, "out-of-bounds write: the call stack overflows");
  }
  thread.stack.resize(frame + routine.frame_bytes);
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto [offset, bytes] = routine.parameters[i];
    CopyParameter(w, lane, kLocalWindow + frame + offset, arguments[i], bytes);
  }
  w[routine.frame][lane] = kLocalWindow + frame;
  thread.calls.push_back(std::move(call));
  w.Jump(1U << lane, routine.entry);
}

void LeaveRoutine(Warp& w, int lane) {
  Thread& thread = w.thread(lane);
  const Thread::Call& call = thread.calls.back();
  const Routine& routine = *call.routine;
  for (size_t i = 0; i < call.result_addresses.size(); ++i) {
    const auto [offset, bytes] = routine.results[i];
    CopyParameter(w, lane, call.result_addresses[i], w[routine.frame][lane] + offset, bytes);
  }
  for (size_t i = 0; i < call.saved_registers.size(); ++i) {
    w[routine.frame + i][lane] = call.saved_registers[i];
    w.unwritten().Set(routine.frame + i, lane, call.saved_unwritten[i]);
  }
  thread.unwritten.Clear(call.caller_stack_bytes, kMaxStackBytes);
  thread.stack.resize(call.caller_stack_bytes);
  w.Jump(1U << lane, call.return_pc);
  thread.calls.pop_back();
}

std::vector<Address> TakeParameterList(Decoder& d) {
  std::vector<Address> addresses;
  if (!d.has_operand() || d.PeekOperand().kind != Operand::kList) return addresses;
  for (const Term& term : d.TakeOperand().terms) {
    const std::optional<Address> address = d.linker().FindAddress(term.name);
    if (!address) d.Reject("arguments must be in .param variables");
    addresses.push_back(*address);
  }
  return addresses;
}

Action DefineSystemCall(Decoder& d, const std::string& name, const std::vector<Address>& results,
                        const std::vector<Address>& arguments) {
  const SystemCall* call = FindSystemCall(name);
  if (call == nullptr || call->argument_count != arguments.size()) {
    d.Reject("the function " + name + " is not supplied");
  }
  return [=](Warp& w) {
    for (const int lane : w.lanes()) {
      const uint32_t value = call->run(w, lane, EvaluateAll(w, lane, arguments));
      for (const uint64_t result : EvaluateAll(w, lane, results)) {
        std::memcpy(Resolve(w, lane, result, {Space::kLocal, sizeof value, 1, true}).data, &value,
                    sizeof value);
      }
    }
  };
}

Action DefineCall(Decoder& d) {
  d.Ignore({"uni"});
  const std::vector<Address> results = TakeParameterList(d);
  const Term& callee = d.TakeScalar();
  const std::vector<Address> arguments = TakeParameterList(d);
  const std::vector<Function>& functions = d.linker().syntax().functions;
  if (const std::optional<int> index = d.linker().FindFunction(callee.name)) {
    if (functions[*index].scopes.empty())
      return DefineSystemCall(d, callee.name, results, arguments);
    d.linker().Require(*index);
  } else {
    d.TakeOperand();  // The prototype. A pointer may lead to any function.
    for (size_t i = 0; i < functions.size(); ++i) {
      if (!functions[i].is_kernel) d.linker().Require(i);
    }
  }
  const Address target = d.Resolve(callee);
  return [=](Warp& w) {
    const std::vector<Routine>& routines = w.program().routines;
    for (const int lane : w.lanes()) {
      const uint64_t index = w.Evaluate(target, lane) - kFunctionWindow;
      if (index >= routines.size() || !routines[index].linked ||
          routines[index].parameters.size() != arguments.size() ||
          routines[index].results.size() < results.size()) {
        w.Report(lane, Status::kIllegalInstruction,
                 Format("illegal instruction: %#lx is not a function of this signature",
                        w.Evaluate(target, lane)));
      }
      EnterRoutine(w, lane, routines[index], EvaluateAll(w, lane, arguments),
                   EvaluateAll(w, lane, results));
    }
  };
}

Action DefineRet(Decoder& d) {
  d.Ignore({"uni"});
  return [](Warp& w) {
    // Lanes at one instruction are in one routine.
    if (w.thread(w.first_lane()).calls.empty()) return w.Exit(w.active());
    for (const int lane : w.lanes()) LeaveRoutine(w, lane);
  };
}

Action DefineExit(Decoder&) {
  return [](Warp& w) { w.Exit(w.active()); };
}

Action DefineTrap(Decoder&) {
  return [](Warp& w) { w.Report(w.first_lane(), Status::kLaunchFailed, "trap"); };
}

// The ISA lets a sleep last anywhere from zero to twice what was asked.
Action DefineNanosleep(Decoder& d) {
  d.Source(d.TakeType());
  return [](Warp& w) { w.grid().NotePoll(); };
}

// Launches run one after the other, so these matter only to the detector.
Action DefineGridDependency(Decoder& d) {
  d.RequireHopper();
  const auto note = d.Choose({"wait", "launch_dependents"}) == 0 ? &OverlapDetector::Wait
                                                                 : &OverlapDetector::StartNext;
  return [=](Warp& w) {
    if (OverlapDetector* detector = w.grid().launch().overlap_detector) (detector->*note)(w);
  };
}

}  // namespace

std::span<const Opcode> ControlOpcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"bra", DefineBra},
      {"brx", DefineBrx},
      {"call", DefineCall},
      {"ret", DefineRet},
      {"exit", DefineExit},
      {"trap", DefineTrap},
      {"nanosleep", DefineNanosleep},
      {"griddepcontrol", DefineGridDependency},
  };
  return kOpcodes;
}

}  // namespace warptune::emulator
