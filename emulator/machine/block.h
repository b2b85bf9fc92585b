#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "emulator/machine/mbarrier.h"
#include "emulator/machine/race_detector.h"
#include "emulator/machine/warp.h"

namespace warptune::emulator {

class Cluster;

inline constexpr int kMaxBlockThreads = 1024;
inline constexpr int kWarpsPerWarpgroup = 4;

// One of the sixteen barriers behind bar.sync.
struct NamedBarrier {
  enum Reduction { kNone, kCount, kAll, kAny };

  uint32_t expected_warps = 0;  // Zero stands for every warp that has not exited.
  uint32_t arrived_warps = 0;
  uint32_t votes = 0, voters = 0;
  Reduction reduction = kNone;
  std::vector<Warp*> waiting;
  VectorClock arrivals;
};

class Block {
 public:
  static constexpr uint32_t kBarriers = 16;

  Block(Cluster& cluster, int rank, Dim3 index);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  Cluster& cluster() const { return cluster_; }
  int rank() const { return rank_; }
  Dim3 index() const { return index_; }
  std::deque<Warp>& warps() { return warps_; }
  bool exited() const { return live_warps_ == 0; }

  // Indexed by shared address, so the reserved bytes below kSharedBase are there too.
  std::vector<uint8_t>& shared() { return shared_; }
  RaceDetector& races() { return races_; }
  UnwrittenBytes& unwritten() { return unwritten_; }
  std::map<uint32_t, Mbarrier>& mbarriers() { return mbarriers_; }
  // What has been published through each atomic or volatile flag in shared memory.
  std::map<uint32_t, VectorClock>& flags() { return flags_; }
  // The grid's `map_edits`, as they were when this block last acquired each map.
  std::map<uint64_t, uint64_t>& acquired_map_edits() { return acquired_map_edits_; }
  Agent WgmmaAgent(const Warp& warp) const { return wgmma_agents_[warp.index() / 4]; }
  // For setmaxnreg: the registers that each warp's threads hold. Empty until it is first used.
  std::vector<int>& register_shares() { return register_shares_; }

  NamedBarrier& barrier(uint32_t id) { return barriers_[id]; }
  // Lets the barrier's warps go on, if all have come.
  void TryRelease(NamedBarrier& barrier);
  void OnExit(Warp& warp, uint32_t lanes);

 private:
  Cluster& cluster_;
  int rank_;
  Dim3 index_;
  std::vector<uint8_t> shared_;
  RaceDetector races_;
  UnwrittenBytes unwritten_;
  std::map<uint32_t, Mbarrier> mbarriers_;
  std::map<uint32_t, VectorClock> flags_;
  std::map<uint64_t, uint64_t> acquired_map_edits_;
  std::array<NamedBarrier, kBarriers> barriers_;
  std::vector<Agent> wgmma_agents_;
  std::vector<int> register_shares_;
  std::deque<Warp> warps_;
  uint32_t live_warps_ = 0;
  VectorClock departed_;
};

// An asynchronous operation that ends by signalling an mbarrier.
struct Delivery {
  Block* block;
  Mbarrier* barrier;
  std::function<void()> land;
  std::optional<uint32_t> copy_pc;  // Set if it writes to the block, which must then outlive it.
};

// Blocks that run together and can reach each other's shared memory. In a launch without
// clusters, each block is one.
class Cluster {
 public:
  // The agent of which a warp knows once the launch before this one has ended.
  static constexpr Agent kPreviousLaunch = 0;

  Cluster(Grid& grid, Dim3 index);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  Grid& grid() const { return grid_; }
  Dim3 index() const { return index_; }
  std::deque<Block>& blocks() { return blocks_; }
  std::vector<Delivery>& deliveries() { return deliveries_; }
  bool exited() const { return live_threads_ == 0; }

  Agent NewAgent() { return agents_++; }
  // `thread` counts kMaxBlockThreads to a block.
  std::string DescribeThread(uint32_t thread) const;

  // barrier.cluster, which counts threads.
  void Arrive(Warp& warp);
  bool TryPass(Warp& warp);
  void OnExit(Warp& warp, uint32_t lanes);

 private:
  void TryAdvance();

  Grid& grid_;
  Dim3 index_;
  Agent agents_ = kPreviousLaunch + 1;
  std::deque<Block> blocks_;
  std::vector<Delivery> deliveries_;
  uint64_t live_threads_, arrived_threads_ = 0;
  uint32_t phase_ = 0;
  VectorClock arrivals_, published_;
};

}  // namespace warptune::emulator
