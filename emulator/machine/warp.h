#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "emulator/error.h"
#include "emulator/machine/async_queue.h"
#include "emulator/machine/program.h"
#include "emulator/machine/race_detector.h"
#include "emulator/machine/unwritten.h"

namespace warptune::emulator {

class Block;
class Grid;

// What a register holds where the ISA promises nothing: NaN as a float, and wild as a pointer.
inline constexpr uint64_t kUndefinedValue = 0x7ff8dead7fc0dead;

// What belongs to one thread, other than its registers.
struct Thread {
  struct Call {
    const Routine* routine;
    uint32_t return_pc;
    uint64_t caller_stack_bytes;
    std::vector<uint64_t> result_addresses;
    std::vector<uint64_t> saved_registers;  // Of the same routine, further up the stack.
    std::vector<Unwritten> saved_unwritten;
  };

  std::vector<uint8_t> stack;
  UnwrittenBytes unwritten;  // Of the stack.
  std::vector<Call> calls;
  std::unique_ptr<AsyncQueue> copies, bulk_stores;
  uint32_t cluster_arrivals = 0;
  bool carry = false;
};

// A lane's part in a shuffle, vote or barrier, kept while it waits for the other lanes.
struct Offer {
  uint32_t members = 0;
  uint64_t a = 0, b = 0, c = 0;
  Slot result = kSinkSlot, flag = kSinkSlot;
  Slot source = kSinkSlot;  // Of `a`.
};

// A warp's share of its warpgroup's matrix operations.
struct WgmmaState {
  CommitGroups groups;
  uint32_t completed = 0;
  bool fenced = false;
  std::vector<uint32_t> writers;  // For each slot, the last operation that it depends on.
};

// Thirty-two threads, each with its own program counter. Of those that can run, the ones furthest
// behind go first and go together, which reconverges structured control flow.
class Warp {
 public:
  Warp(Block& block, int index, uint32_t lanes);

  // Executes up to `budget` instructions, and returns how many it could.
  int Run(int budget);

  Block& block() const { return block_; }
  Grid& grid() const { return grid_; }
  const Program& program() const { return program_; }
  int index() const { return index_; }
  uint32_t live() const { return live_; }
  Thread& thread(int lane) { return threads_[lane]; }
  // One of a thread's queues, which it makes on first use.
  AsyncQueue& Queue(std::unique_ptr<AsyncQueue>& queue);
  std::array<Offer, kWarpSize>& offers() { return offers_; }
  WgmmaState& wgmma() { return wgmma_; }
  UnwrittenRegisters& unwritten() { return unwritten_; }

  // The current instruction, and the lanes that execute it.
  uint32_t pc() const { return pc_; }
  uint32_t active() const { return active_; }
  SetBits lanes() const { return SetBits(active_); }
  int first_lane() const { return *lanes(); }

  uint64_t* operator[](Slot slot) { return &registers_[slot * kWarpSize]; }
  uint64_t Evaluate(Address address, int lane) {
    return (*this)[address.base][lane] + address.offset;
  }
  bool Test(Predicate predicate, int lane) {
    return ((*this)[predicate.slot][lane] & 1) != predicate.negated;
  }

  void Jump(uint32_t lanes, uint32_t target);
  void Exit(uint32_t lanes);

  // For .aligned instructions. True once every live lane is at this one, and they are then all
  // active. Until then the lanes that came early wait.
  bool Converge();
  // The same, for an instruction that needs all 32 lanes to exist.
  bool ConvergeWhole();
  // For instructions whose lanes may meet from different places: the active lanes, and those that
  // wait at the same opcode.
  uint32_t Present() const;
  void Gather(uint32_t lanes);
  // Lets gathered lanes go on, as if they had executed their instruction.
  void Dismiss(uint32_t lanes);

  // Stops the whole warp after this instruction, at a block's barrier.
  void Suspend(std::string reason);
  void Resume() { suspended_ = false; }

  // Stops lanes until something in the grid changes. They go on after this instruction, or with
  // Retry at it.
  void Sleep(uint32_t lanes, std::string reason);
  void Retry(std::string reason);
  // Notes a read that a loop may be spinning on, and sleeps if it has been made before in vain.
  void Poll(uint64_t address, bool global);
  void Wake() { sleeping_ = 0; }
  bool waits_for_other_blocks() const { return sleeping_ != 0 && polls_global_; }
  // Where and why the warp cannot go on.
  std::string DescribeWait() const;

  VectorClock& known() { return known_; }
  // What the last memory fence covered, which a later atomic or volatile write publishes.
  VectorClock& fenced() { return fenced_; }
  void Tick() { known_.Raise(agent_, known_[agent_] + 1); }
  void Publish(VectorClock& to) {
    to.Join(known_);
    Tick();
  }
  Attempt Attempting(int lane, Access::Kind kind) const {
    const auto thread = static_cast<uint16_t>(first_thread_ + lane);
    return {{.tick = known_[agent_], .pc = pc_, .kind = kind, .agent = agent_, .thread = thread},
            agent_,
            &known_,
            program_.replicates_stores};
  }

  // Throws a finding at the current instruction.
  [[noreturn]] void Report(int lane, Status status, const std::string& text) const;

 private:
  uint32_t Runnable() const { return suspended_ ? 0 : live_ & ~(gathered_ | sleeping_); }
  uint32_t SelectGroup();
  void Step();
  void Detach(uint32_t lanes, uint32_t pc);
  void TrackAccumulators(const Instruction& instruction);

  Block& block_;
  Grid& grid_;
  const Program& program_;
  int index_;
  Agent agent_;
  uint16_t first_thread_;
  std::vector<uint64_t> registers_;
  UnwrittenRegisters unwritten_;
  std::array<Thread, kWarpSize> threads_;
  std::array<Offer, kWarpSize> offers_;
  WgmmaState wgmma_;
  VectorClock known_, fenced_;

  // The group is the lanes at pc_. Their entries in lane_pc_ are stale while it runs.
  std::array<uint32_t, kWarpSize> lane_pc_{};
  uint32_t pc_ = 0, next_pc_ = 0;
  uint32_t live_, group_ = 0, active_ = 0, gathered_ = 0, sleeping_ = 0;
  bool regroup_ = false, suspended_ = false;

  uint64_t seen_changes_ = 0;
  std::vector<std::pair<uint32_t, uint64_t>> polls_;  // Since the last change: pc and address.
  bool polls_global_ = false;
  uint32_t wait_pc_ = 0;
  std::string wait_reason_;
};

}  // namespace warptune::emulator
