#include "emulator/machine/unwritten.h"

#include <array>

#include "emulator/machine/block.h"

namespace warptune::emulator {
namespace {

using LaneValues = std::array<uint64_t, kWarpSize>;
using LaneUnwritten = std::array<Unwritten, kWarpSize>;
using ResultsUnwritten = std::array<LaneUnwritten, Flow::kMaxOperands>;

void RequireWrittenRegister(Warp& w, Slot slot, uint32_t lanes, const char* use) {
  for (const int lane : SetBits(w.unwritten().lanes(slot) & lanes)) {
    RequireWritten(w, lane, w.unwritten().Get(slot, lane), use);
  }
}

// Runs the instruction with each operand's unwritten bits all clear and all set, in every
// combination. Returns the bits of its results that this changes, and leaves its operands as it
// found them.
ResultsUnwritten Probe(Warp& w, const Instruction& instruction, uint32_t lanes) {
  const std::vector<Slot>&operands = instruction.operands, &results = instruction.results;
  std::array<LaneValues, Flow::kMaxOperands> saved, baseline;
  uint32_t varied = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    std::copy_n(w[operands[i]], kWarpSize, saved[i].begin());
    varied |= uint32_t{(w.unwritten().lanes(operands[i]) & lanes) != 0} << i;
  }
  ResultsUnwritten changed{};
  for (uint32_t set = 0; set <= varied; ++set) {
    if ((set & ~varied) != 0) continue;
    for (const int i : SetBits(varied)) {
      for (const int lane : SetBits(lanes)) {
        const uint64_t bits = w.unwritten().Get(operands[i], lane).bits;
        w[operands[i]][lane] = (set >> i & 1) != 0 ? saved[i][lane] | bits : saved[i][lane] & ~bits;
      }
    }
    instruction.action(w);
    for (size_t i = 0; i < results.size(); ++i) {
      if (set == 0) std::copy_n(w[results[i]], kWarpSize, baseline[i].begin());
      const uint64_t width = LowBits(w.program().register_bits[results[i]]);
      for (const int lane : SetBits(set == 0 ? 0 : lanes)) {
        // If this is the first combination to change anything, its last operand is the cause.
        const Unwritten cause = w.unwritten().Get(operands[std::bit_width(set) - 1], lane);
        changed[i][lane] =
            changed[i][lane] | cause.With((w[results[i]][lane] ^ baseline[i][lane]) & width);
      }
    }
    for (size_t i = 0; i < operands.size(); ++i) std::ranges::copy(saved[i], w[operands[i]]);
  }
  return changed;
}

Unwritten Spread(Warp& w, const Instruction& instruction, int lane) {
  Flow::Operands bits{}, values{};
  Unwritten any{};
  for (size_t i = 0; i < instruction.operands.size(); ++i) {
    const Unwritten operand = w.unwritten().Get(instruction.operands[i], lane);
    bits[i] = operand.bits;
    values[i] = w[instruction.operands[i]][lane];
    any = any | operand;
  }
  return any.With(instruction.flow.spread(bits, values));
}

void Compute(Warp& w, const Instruction& instruction) {
  uint32_t lanes = 0;
  for (const Slot slot : instruction.operands) lanes |= w.unwritten().lanes(slot) & w.active();
  if (lanes == 0) {
    for (const Slot slot : instruction.results) w.unwritten().Clear(slot, w.active());
    return instruction.action(w);
  }
  const bool probes = instruction.flow.kind == Flow::kProbed;
  const ResultsUnwritten probed = probes ? Probe(w, instruction, lanes) : ResultsUnwritten{};
  LaneUnwritten spread{};
  for (const int lane : SetBits(lanes)) spread[lane] = Spread(w, instruction, lane);
  instruction.action(w);
  for (size_t i = 0; i < instruction.results.size(); ++i) {
    for (const int lane : w.lanes()) {
      w.unwritten().Set(instruction.results[i], lane, probed[i][lane] | spread[lane]);
    }
  }
}

// An instruction that only computes may or may not run, as a choice between two values.
void ComputeUnderGuard(Warp& w, const Instruction& instruction, uint32_t group) {
  const Slot guard = instruction.guard->slot;
  const uint32_t doubtful = w.unwritten().lanes(guard) & group;
  LaneUnwritten guards;
  for (const int lane : SetBits(doubtful)) guards[lane] = w.unwritten().Get(guard, lane);
  if (w.active() != 0) Compute(w, instruction);
  for (const Slot slot : instruction.results) {
    for (const int lane : SetBits(doubtful)) w.unwritten().Set(slot, lane, guards[lane].Whole());
  }
}

}  // namespace

void UnwrittenRegisters::Set(Slot slot, int lane, Unwritten value) {
  value = value.Field(0, widths_[slot]);
  if (!value) return Clear(slot, 1U << lane);
  if (!in_use()) {
    lanes_.resize(widths_.size());
    values_ = std::make_unique_for_overwrite<Unwritten[]>(widths_.size() * kWarpSize);
  }
  lanes_[slot] |= 1U << lane;
  values_[slot * kWarpSize + lane] = value;
}

void UnwrittenBytes::Set(uint64_t offset, int count, Unwritten value) {
  if (!value) return Clear(offset, count);
  if (bytes_.size() < offset + count) bytes_.resize(offset + count);
  for (int i = 0; i < count; ++i) bytes_[offset + i] = value.Field(8 * i, 8);
}

void ExecuteFollowing(Warp& warp, const Instruction& instruction, uint32_t group) {
  const Flow::Kind kind = instruction.flow.kind;
  if (kind == Flow::kSpread || kind == Flow::kProbed) {
    return instruction.guard ? ComputeUnderGuard(warp, instruction, group)
                             : Compute(warp, instruction);
  }
  if (instruction.guard) {
    const bool branches = instruction.statement->opcode.starts_with("bra");
    RequireWrittenRegister(warp, instruction.guard->slot, group,
                           branches ? "this branch" : "whether this instruction runs");
  }
  if (warp.active() == 0) return;
  for (const auto& [slot, use] : instruction.controls) {
    RequireWrittenRegister(warp, slot, warp.active(), use);
  }
  if (kind == Flow::kNone) {
    for (const Slot slot : instruction.results) warp.unwritten().Clear(slot, warp.active());
  }
  instruction.action(warp);
}

void RequireWritten(const Warp& warp, int lane, Unwritten value, const char* use) {
  if (!value) return;
  const uint32_t address = value.read.offset;
  warp.Report(lane, Status::kLaunchFailed,
              Format("use of unwritten shared memory: %s depends on address %#x, offset %d, which "
                     "nothing had written before the read at %s by %s",
                     use, address, static_cast<int>(address - kSharedBase),
                     warp.program().Locate(value.read.pc).c_str(),
                     warp.block().cluster().DescribeThread(value.read.thread).c_str()));
}

}  // namespace warptune::emulator
