#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <map>
#include <vector>

#include "emulator/machine/block.h"
#include "emulator/machine/global_memory.h"
#include "emulator/machine/overlap.h"
#include "emulator/machine/program.h"

namespace warptune::emulator {

// A launch that has passed the device's limits.
struct Launch {
  const Program* program = nullptr;
  Dim3 grid, block, cluster;
  bool explicit_cluster = false;
  uint32_t dynamic_shared_bytes = 0;
  std::vector<uint8_t> parameters;
  bool overlaps = false;                        // It may start before the previous one has ended.
  OverlapDetector* overlap_detector = nullptr;  // Its stream's, if it is followed.

  uint32_t multiprocessors = 1;
  uint32_t resident_clusters = 1;  // How many the real device could hold at once.
  uint32_t clock_khz = 1;
  uint64_t start_cycle = 0;
  uint64_t seed = 0;

  // It hangs if its warps execute more instructions than this while no cluster ends.
  uint64_t max_instructions = ~0UL;
  const std::atomic<bool>* cancelled = nullptr;  // Another thread may set it.

  uint64_t shared_bytes() const { return program->static_shared_bytes + dynamic_shared_bytes; }
  Dim3 clusters() const { return {grid.x / cluster.x, grid.y / cluster.y, grid.z / cluster.z}; }
};

// Runs a launch on the calling thread, as unhelpfully as the ISA allows: warps take turns in a
// seeded order, a copy lands only when nothing else can move, and a second cluster starts only
// when the first waits for it.
class Grid {
 public:
  Grid(Launch launch, GlobalMemory& memory);

  // Throws the first finding.
  void Run();

  Launch& launch() { return launch_; }
  const Program& program() const { return *launch_.program; }
  GlobalMemory& memory() { return memory_; }

  // For the address of each tensor map that the launch has written, how often it has.
  std::map<uint64_t, uint64_t>& map_edits() { return map_edits_; }

  // Counts the events that could end another thread's wait.
  uint64_t changes() const { return changes_; }
  void NoteChange() { ++changes_; }
  void NotePoll() { ++polls_; }

  // The device's virtual clock.
  uint64_t cycle() const;
  void Idle(uint64_t cycles) { idle_cycles_ += cycles; }

 private:
  uint64_t Random(uint64_t bound);
  template <typename T>
  void Shuffle(std::vector<T>& items);

  bool StartCluster();
  bool RunRound();
  void CheckProgress(const Warp& running) const;
  bool Deliver(bool awaited_only);
  void Unblock();
  [[noreturn]] void ReportDeadlock();

  Launch launch_;
  GlobalMemory& memory_;
  uint64_t random_;
  std::list<Cluster> resident_;
  std::vector<Warp*> warps_;    // Of the resident clusters.
  std::vector<uint64_t> wave_;  // The clusters to start next.
  std::map<uint64_t, uint64_t> map_edits_;
  uint64_t next_cluster_ = 0;
  uint64_t instructions_ = 0, idle_cycles_ = 0, changes_ = 0, polls_ = 0;
  uint64_t changes_at_stall_ = ~0UL, instructions_at_stall_ = 0;
  uint64_t instructions_at_exit_ = 0;  // Of the latest cluster.
};

}  // namespace warptune::emulator
