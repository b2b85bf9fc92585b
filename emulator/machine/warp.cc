#include "emulator/machine/warp.h"

#include <algorithm>

#include "emulator/machine/block.h"
#include "emulator/machine/grid.h"

namespace warptune::emulator {
namespace {

constexpr uint8_t kUnwrittenStackByte = 0xff;
constexpr size_t kRememberedPolls = 16;

}  // namespace

Warp::Warp(Block& block, int index, uint32_t lanes)
    : block_(block),
      grid_(block.cluster().grid()),
      program_(grid_.program()),
      index_(index),
      agent_(block.cluster().NewAgent()),
      first_thread_(block.rank() * kMaxBlockThreads + index * kWarpSize),
      registers_(size_t{program_.slot_count} * kWarpSize, kUndefinedValue),
      unwritten_(program_),
      live_(lanes) {
  for (const auto& [slot, value] : program_.constants) std::fill_n((*this)[slot], kWarpSize, value);
  for (const int lane : SetBits(lanes)) {
    for (const auto& [slot, source] : program_.specials) {
      (*this)[slot][lane] = source.Read(*this, lane);
    }
    (*this)[program_.main().frame][lane] = kLocalWindow;
    threads_[lane].stack.resize(program_.main().frame_bytes, kUnwrittenStackByte);
  }
  lane_pc_.fill(program_.main().entry);
  Tick();
}

AsyncQueue& Warp::Queue(std::unique_ptr<AsyncQueue>& queue) {
  if (!queue) queue = std::make_unique<AsyncQueue>(block_.cluster().NewAgent());
  return *queue;
}

int Warp::Run(int budget) {
  if (seen_changes_ != grid_.changes()) {
    seen_changes_ = grid_.changes();
    polls_.clear();
    Wake();
  }
  int executed = 0;
  while (executed < budget && Runnable() != 0) {
    const uint32_t next_group_pc = SelectGroup();
    regroup_ = false;
    do {
      Step();
    } while (++executed < budget && !regroup_ && pc_ < next_group_pc);
    for (const int lane : SetBits(group_)) lane_pc_[lane] = pc_;
  }
  return executed;
}

// Returns where the next lanes ahead stand.
uint32_t Warp::SelectGroup() {
  uint32_t ahead = pc_ = ~0U;
  for (const int lane : SetBits(Runnable())) {
    const uint32_t pc = lane_pc_[lane];
    if (pc < pc_) {
      ahead = pc_;
      pc_ = pc;
      group_ = 0;
    }
    if (pc == pc_) {
      group_ |= 1U << lane;
    } else {
      ahead = std::min(ahead, pc);
    }
  }
  return ahead;
}

void Warp::Step() {
  const Instruction& instruction = program_.code[pc_];
  active_ = group_;
  if (instruction.guard) {
    for (const int lane : SetBits(group_)) {
      active_ ^= uint32_t{!Test(*instruction.guard, lane)} << lane;
    }
  }
  next_pc_ = pc_ + 1;
  if (active_ != 0 && wgmma_.completed != wgmma_.groups.issued()) TrackAccumulators(instruction);
  if (unwritten_.in_use()) [[unlikely]] {
    ExecuteFollowing(*this, instruction, group_);
  } else if (active_ != 0) {
    instruction.action(*this);
  }
  pc_ = next_pc_;
}

// Compilers copy an accumulator between virtual registers while its wgmma runs, and rely on ptxas
// to coalesce the copies. So a copy inherits the hazard, and only a real use is an error.
void Warp::TrackAccumulators(const Instruction& instruction) {
  if (instruction.role == Instruction::kAccumulates) return;
  uint32_t writer = 0;
  for (const Slot slot : instruction.sources) writer = std::max(writer, wgmma_.writers[slot]);
  if (writer > wgmma_.completed && instruction.role == Instruction::kConsumes) {
    Report(first_lane(), Status::kLaunchFailed,
           "accumulator in flight: a register is read before wgmma.wait_group has completed the "
           "wgmma that writes it");
  }
  for (const Slot slot : instruction.results) wgmma_.writers[slot] = writer;
}

void Warp::Detach(uint32_t lanes, uint32_t pc) {
  for (const int lane : SetBits(lanes)) lane_pc_[lane] = pc;
  group_ &= ~lanes;
  regroup_ = true;
}

void Warp::Jump(uint32_t lanes, uint32_t target) {
  if (lanes == group_) {
    next_pc_ = target;
  } else {
    Detach(lanes, target);
  }
}

void Warp::Exit(uint32_t lanes) {
  for (const int lane : SetBits(lanes)) {
    for (AsyncQueue* queue : {threads_[lane].copies.get(), threads_[lane].bulk_stores.get()}) {
      if (queue != nullptr) queue->Wait(queue->groups().issued(), known_);
    }
  }
  Detach(lanes, pc_);
  live_ &= ~lanes;
  gathered_ = 0;  // Whoever waited for these lanes tries again without them.
  grid_.NoteChange();
  block_.OnExit(*this, lanes);
}

bool Warp::Converge() {
  uint32_t here = active_;
  for (const int lane : SetBits(gathered_)) here |= uint32_t{lane_pc_[lane] == pc_} << lane;
  if (here != live_) {
    Gather(active_);
    return false;
  }
  group_ = active_ = here;
  gathered_ = 0;
  Tick();
  return true;
}

bool Warp::ConvergeWhole() {
  if (live_ != kAllLanes) {
    Report(
        first_lane(), Status::kIllegalInstruction,
        Format("illegal instruction: it needs a whole warp, and only lanes %#x are alive", live_));
  }
  return Converge();
}

uint32_t Warp::Present() const {
  uint32_t present = active_;
  const std::string& opcode = program_.code[pc_].statement->opcode;
  for (const int lane : SetBits(gathered_)) {
    present |= uint32_t{program_.code[lane_pc_[lane]].statement->opcode == opcode} << lane;
  }
  return present;
}

void Warp::Gather(uint32_t lanes) {
  Detach(lanes, pc_);
  gathered_ |= lanes;
}

void Warp::Dismiss(uint32_t lanes) {
  for (const int lane : SetBits(lanes & gathered_)) {
    ++lane_pc_[lane];
    regroup_ = true;
  }
  gathered_ &= ~lanes;
  Tick();
}

void Warp::Suspend(std::string reason) {
  suspended_ = regroup_ = true;
  wait_pc_ = pc_;
  wait_reason_ = std::move(reason);
}

void Warp::Sleep(uint32_t lanes, std::string reason) {
  Detach(lanes, pc_ + 1);
  if (sleeping_ == 0) polls_global_ = false;
  sleeping_ |= lanes;
  wait_pc_ = pc_;
  wait_reason_ = std::move(reason);
}

void Warp::Retry(std::string reason) {
  Sleep(active_, std::move(reason));
  Detach(active_, pc_);
}

void Warp::Poll(uint64_t address, bool global) {
  grid_.NotePoll();
  const std::pair poll(pc_, address);
  if (std::ranges::find(polls_, poll) == polls_.end()) {
    if (polls_.size() == kRememberedPolls) polls_.erase(polls_.begin());
    polls_.push_back(poll);
    return;
  }
  Sleep(active_, Format("for the value at %#lx to change", address));
  polls_global_ |= global;
}

std::string Warp::DescribeWait() const {
  if (suspended_ || sleeping_ != 0) {
    return Format("at %s %s", program_.Locate(wait_pc_).c_str(), wait_reason_.c_str());
  }
  const uint32_t pc = lane_pc_[*SetBits(gathered_)];
  return Format("at %s for the other lanes of its %s", program_.Locate(pc).c_str(),
                program_.code[pc].statement->opcode.c_str());
}

void Warp::Report(int lane, Status status, const std::string& text) const {
  Fail(status, "%s: %s [%s in kernel %s, %s]", program_.Locate(pc_).c_str(), text.c_str(),
       program_.code[pc_].statement->opcode.c_str(), program_.kernel().name.c_str(),
       block_.cluster().DescribeThread(first_thread_ + lane).c_str());
}

}  // namespace warptune::emulator
