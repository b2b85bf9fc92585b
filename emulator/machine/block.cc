#include "emulator/machine/block.h"

#include "emulator/machine/grid.h"

namespace warptune::emulator {

Block::Block(Cluster& cluster, int rank, Dim3 index)
    : cluster_(cluster),
      rank_(rank),
      index_(index),
      shared_(kSharedBase + cluster.grid().launch().shared_bytes()),
      races_(shared_.size()) {
  for (int left = cluster.grid().launch().block.count(); left > 0; left -= kWarpSize) {
    if (live_warps_ % kWarpsPerWarpgroup == 0) wgmma_agents_.push_back(cluster.NewAgent());
    warps_.emplace_back(*this, live_warps_++, LowBits(std::min(left, kWarpSize)));
  }
}

void Block::TryRelease(NamedBarrier& barrier) {
  const bool whole_block = barrier.expected_warps == 0;
  if (barrier.arrived_warps < (whole_block ? live_warps_ : barrier.expected_warps)) return;
  // An exit counts as an arrival, so it orders what the warp did before.
  if (whole_block) barrier.arrivals.Join(departed_);
  const uint32_t result = barrier.reduction == NamedBarrier::kCount ? barrier.votes
                          : barrier.reduction == NamedBarrier::kAll
                              ? barrier.votes == barrier.voters
                              : barrier.votes != 0;
  for (Warp* warp : barrier.waiting) {
    if (barrier.reduction != NamedBarrier::kNone) {
      for (const int lane : SetBits(warp->live())) {
        (*warp)[warp->offers()[lane].result][lane] = result;
      }
    }
    warp->known().Join(barrier.arrivals);
    warp->Resume();
  }
  barrier = {};
}

void Block::OnExit(Warp& warp, uint32_t lanes) {
  cluster_.OnExit(warp, lanes);
  if (warp.live() != 0) return;
  --live_warps_;
  warp.Publish(departed_);
  for (NamedBarrier& barrier : barriers_) {
    if (barrier.arrived_warps != 0) TryRelease(barrier);
  }
  if (!exited()) return;
  for (const Delivery& delivery : cluster_.deliveries()) {
    if (delivery.block != this || !delivery.copy_pc) continue;
    warp.Report(*SetBits(lanes), Status::kLaunchFailed,
                Format("copy in flight: the block exits before the copy issued at %s has landed in "
                       "its shared memory",
                       warp.program().Locate(*delivery.copy_pc).c_str()));
  }
}

Cluster::Cluster(Grid& grid, Dim3 index)
    : grid_(grid),
      index_(index),
      live_threads_(grid.launch().cluster.count() * grid.launch().block.count()) {
  const Dim3 size = grid.launch().cluster;
  for (uint64_t rank = 0; rank < size.count(); ++rank) {
    const Dim3 within = size.Point(rank);
    blocks_.emplace_back(*this, rank,
                         Dim3{index.x * size.x + within.x, index.y * size.y + within.y,
                              index.z * size.z + within.z});
  }
}

std::string Cluster::DescribeThread(uint32_t thread) const {
  return Format("block %s, thread %s", ToString(blocks_[thread / kMaxBlockThreads].index()).c_str(),
                ToString(grid_.launch().block.Point(thread % kMaxBlockThreads)).c_str());
}

void Cluster::Arrive(Warp& warp) {
  for (const int lane : warp.lanes()) {
    if (warp.thread(lane).cluster_arrivals++ != phase_) {
      warp.Report(lane, Status::kIllegalInstruction,
                  "illegal instruction: a second arrival at the cluster's barrier without a wait");
    }
    ++arrived_threads_;
  }
  warp.Publish(arrivals_);
  TryAdvance();
}

bool Cluster::TryPass(Warp& warp) {
  for (const int lane : warp.lanes()) {
    if (warp.thread(lane).cluster_arrivals > phase_) return false;
  }
  warp.known().Join(published_);
  return true;
}

void Cluster::OnExit(Warp& warp, uint32_t lanes) {
  for (const int lane : SetBits(lanes)) {
    --live_threads_;
    if (warp.thread(lane).cluster_arrivals > phase_) --arrived_threads_;
  }
  arrivals_.Join(warp.known());
  TryAdvance();
}

void Cluster::TryAdvance() {
  if (arrived_threads_ == 0 || arrived_threads_ < live_threads_) return;
  published_ = arrivals_;
  arrived_threads_ = 0;
  ++phase_;
  grid_.NoteChange();
}

}  // namespace warptune::emulator
