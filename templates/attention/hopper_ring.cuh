// Tiles of Q, K or V in shared memory, and the rings in which TMA hands them to the consumers.
#pragma once

#include <warptune/mma.cuh>
#include <warptune/shared_tile.cuh>
#include <warptune/tma.cuh>
#include <warptune/wgmma.cuh>

#include "attention.cuh"

namespace mma = wt::mma;
namespace tma = wt::tma;
namespace wgmma = wt::wgmma;

constexpr int kConsumerWarps = CONSUMERS * 4;
constexpr int kPanelColumns = 64, kRowBytes = 128;  // The width of a swizzle.
constexpr int kPanels = kHeadSize / kPanelColumns;

static_assert(kHeadSize % kPanelColumns == 0, "a head is whole panels");

template <int kRows>
struct Tile {
  wt::SharedTile<T, kRows, kPanelColumns> panels[kPanels];

  // From the descriptor of some rows, that of their patch of the head at `depth`.
  static WT_INLINE wt::u64 at_depth(wt::u64 rows, int depth) {
    return wgmma::advance(
        rows, depth / kPanelColumns * kRows * kRowBytes + depth % kPanelColumns * sizeof(T));
  }
};

// Tiles on their way from a producer warp to the consumer warps. Each user has its own copy.
template <int kRows, int kStages>
class Ring {
 public:
  using Slot = wt::RingPosition<kStages>;
  using Tiles = Tile<kRows>[kStages];
  struct Barriers {
    wt::Mbarrier full[kStages], empty[kStages];

    WT_INLINE void init() {
      for (int i = 0; i < kStages; ++i) full[i].init(1), empty[i].init(kConsumerWarps);
    }
  };

  WT_INLINE Ring(Tiles& tiles, Barriers& barriers) : tiles_(tiles), barriers_(barriers) {}

  WT_INLINE void load(const wt::TensorMap& map, int batch, int head, int row) {
    wt::Mbarrier& full = barriers_.full[next_.stage];
    barriers_.empty[next_.stage].wait(next_.parity ^ 1);
    if (wt::elect_lane()) {
      full.arrive_expecting(sizeof(Tile<kRows>));
#pragma unroll
      for (int i = 0; i < kPanels; ++i) {
        tma::load(&tiles_[next_.stage].panels[i], map, batch, head, row, i * kPanelColumns, full);
      }
    }
    next_.advance();
  }

  // Waits for the next tile, which the warp must release once it is read.
  WT_INLINE Slot take() {
    const Slot slot = next_;
    await(slot);
    next_.advance();
    return slot;
  }
  WT_INLINE void await(Slot slot) const { barriers_.full[slot.stage].wait(slot.parity); }
  WT_INLINE Tile<kRows>& operator[](Slot slot) const { return tiles_[slot.stage]; }
  WT_INLINE void release(Slot slot) const {
    if (mma::lane() == 0) barriers_.empty[slot.stage].arrive();
  }

 private:
  Tiles& tiles_;
  Barriers& barriers_;
  Slot next_;
};
