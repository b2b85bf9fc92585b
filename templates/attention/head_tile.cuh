// Rows of Q, K or V in shared memory, as the matrix cores want them, and the copies that fill them.
#pragma once

#include <warptune/mma.cuh>
#include <warptune/shared_tile.cuh>

#include "attention.cuh"

constexpr int kThreads = WARPS * WT_WARP_SIZE;

static_assert(sizeof(T) == 2, "the instructions take f16 or bf16");
static_assert(kHeadSize % wt::mma::kSize == 0, "a head is whole fragments");

// A head is cut into panels of up to 128 bytes, each swizzled alone. Its size then need not be a
// power of two, and a lane's addresses in one panel serve for all of them.
constexpr int kPanelColumns = kHeadSize % 64 == 0 ? 64 : kHeadSize % 32 == 0 ? 32 : 16;

// Hides how an address came about, so that constants added to it become an instruction's offset.
// Otherwise the compiler folds each into the swizzle, and runs out of registers for the results.
WT_INLINE T* opaque(void* shared) {
#if WT_CUDA
  u32 address = wt::shared_address(shared);
  asm("" : "+r"(address));
  shared = __cvta_shared_to_generic(address);
#endif
  return static_cast<T*>(shared);
}

template <int kRows>
struct HeadTile {
  using Panel = wt::SharedTile<T, kRows, kPanelColumns>;
  static constexpr int kChunk = Panel::kChunk;
  static constexpr int kPassRows = kThreads / Panel::kRowChunks;

  Panel panels[kHeadSize / kPanelColumns];

  // The tile from a corner on, for the lanes to index with at(). The swizzle repeats every 8 rows,
  // of which `top` is a multiple. `left` has no bit in common with any column, so it adds by XOR.
  struct Corner {
    Panel* panels;
    int top, left;

    WT_INLINE T* at(int row, int column) const {
      const u32 bytes = (panels->at(row, column) - panels->elements) * sizeof(T);
      T* const own =
          opaque(reinterpret_cast<char*>(panels) + (bytes ^ left % kPanelColumns * sizeof(T)));
      return own + (left / kPanelColumns * kRows + top) * kPanelColumns;
    }
  };
  WT_INLINE Corner from(int top, int left) { return {panels, top, left}; }

  WT_INLINE wt::mma::Fragment queries(int warp_row, int row, int column) {
    const Corner corner = from(row, column);
    return wt::mma::load_a(corner, warp_row, 0);
  }
  template <bool kKeys>
  WT_INLINE wt::mma::Fragment keys_or_values(int row, int column) {
    const Corner corner = from(row, column);
    return wt::mma::load_b<kKeys>(corner, 0, 0);
  }

  // The block shares out each panel's 16-byte chunks. This thread has one every kPassRows rows.
  static WT_INLINE int own_row() { return threadIdx.x / Panel::kRowChunks; }
  static WT_INLINE int own_column() { return threadIdx.x % Panel::kRowChunks * kChunk; }
  static WT_INLINE bool is_past_end(int down) {
    return down + kPassRows > kRows && own_row() + down >= kRows;
  }
  WT_INLINE T* own_chunk(int down, int left) {
    return from(down / 8 * 8, left).at(own_row() + down % 8, own_column());
  }

  // Without cp.async, a thread's chunks wait in its registers from fetch() until land().
  struct Chunks {
    wt::Run<T, kChunk> at[ceil_div(kRows, kPassRows)][kHeadSize / kPanelColumns];
  };

  // Starts to load the first `valid_rows`, and zeros for the rest. For each of its rows in turn, a
  // thread asks chunk_at(n) for its first chunk, n rows below own_row().
  template <class ChunkAt>
  WT_INLINE void fetch(Chunks& chunks, int valid_rows, ChunkAt chunk_at) {
#pragma unroll
    for (int down = 0; down < kRows; down += kPassRows) {
      const T* const global = chunk_at(down);
      if (is_past_end(down)) break;
      const bool valid = own_row() < valid_rows - down;
#pragma unroll
      for (int left = 0; left < kHeadSize; left += kPanelColumns) {
#if WT_ASYNC_COPY
        wt::copy_async(own_chunk(down, left), global + left, valid);
#else
        chunks.at[down / kPassRows][left / kPanelColumns] =
            wt::load_run<kChunk>(global + left, valid, true);
#endif
      }
    }
#if WT_ASYNC_COPY
    wt::commit_copies();
#endif
  }

  WT_INLINE void land(const Chunks& chunks) {
#if !WT_ASYNC_COPY
#pragma unroll
    for (int down = 0; down < kRows; down += kPassRows) {
      if (is_past_end(down)) break;
#pragma unroll
      for (int left = 0; left < kHeadSize; left += kPanelColumns) {
        wt::store_run(own_chunk(down, left), chunks.at[down / kPassRows][left / kPanelColumns]);
      }
    }
#endif
  }

  // Writes the tile to the output's `rows`.
  WT_INLINE void store(const Attention& group, Range rows) {
    constexpr u32 kRowChunks = kHeadSize / kChunk;
    for (u32 chunk = threadIdx.x; chunk < rows.size() * kRowChunks; chunk += kThreads) {
      const u32 row = chunk / kRowChunks, column = chunk % kRowChunks * kChunk;
      const T* const shared = panels[column / kPanelColumns].at(row, column % kPanelColumns);
      T* const global = group.output(rows.begin + row) + column;
#if WT_CUDA  // NVRTC would store this run word by word.
      *reinterpret_cast<uint4*>(global) = *reinterpret_cast<const uint4*>(shared);
#else
      wt::store_run(global, wt::load_run<kChunk>(shared));
#endif
    }
  }
};

// Waits until the whole block can read all fetches but the latest kPending.
template <int kPending>
WT_INLINE void await_fetches() {
#if WT_ASYNC_COPY
  wt::wait_copies<kPending>();
#endif
  __syncthreads();
}

// K and V go round one ring of STAGES buffers, BLOCK_N keys at a time. Its *items* are a tile of K,
// the same tile of V, and so on. With two stages, V arrives during Q K, and the next K during P V.
class KeyRing {
 public:
  using Tile = HeadTile<BLOCK_N>;
  static_assert(STAGES >= 2, "one stage fills while another is read");
#if !WT_ASYNC_COPY
  static_assert(STAGES == 2, "registers hold one item");
#endif

  WT_INLINE KeyRing(Tile* stages, const Work& work)
      : stages_(stages),
        next_{work.group.k, work.group.v},
        pages_(work.group.pages),
        own_end_(work.keys.end + Tile::own_row()),
        keys_left_(work.keys.size()) {
#pragma unroll
    for (auto& next : next_) {
      next.data = next.at(0, kPaged ? 0 : work.keys.begin + Tile::own_row()) + Tile::own_column();
    }
#pragma unroll
    for (int item = 0; item < STAGES - 1; ++item) fetch(item);
  }

  // From the present tile on.
  WT_INLINE int keys_left() const { return keys_left_; }

  // Each waits for a tile, and refills the buffer of the one before it, which no warp still reads.
  WT_INLINE Tile& take_keys() { return take(0); }
  WT_INLINE Tile& take_values() { return take(1); }

  WT_INLINE void advance() { keys_left_ -= BLOCK_N, stage_ = (stage_ + 2) % STAGES; }

 private:
  // Items count from the present tile of K.
  WT_INLINE Tile& buffer(int item) const { return stages_[(stage_ + item) % STAGES]; }

  WT_INLINE Tile& take(int item) {
    buffer(item).land(chunks_);
    await_fetches<STAGES - 2>();
    fetch(item + STAGES - 1);
    return buffer(item);
  }

  // Past the last key it reads nothing. With no branch, the copies can go between the products.
  WT_INLINE void fetch(int item) {
    Tensor<const T>& next = next_[item % 2];
    const int keys = keys_left_ - item / 2 * BLOCK_N;
    if (kPaged) {
      const auto chunk_at = [&](int down) { return pages_.locate(next, own_end_ - keys + down); };
      return buffer(item).fetch(chunks_, keys, chunk_at);
    }
    buffer(item).fetch(chunks_, keys, [&](int) {
      const T* const chunk = next.data;
      next.data = next.at(0, Tile::kPassRows);
      return chunk;
    });
    if (BLOCK_N % Tile::kPassRows != 0) {
      next.data -= (Tile::kPassRows - BLOCK_N % Tile::kPassRows) * next.row_stride;
    }
  }

  Tile* stages_;
  // This thread's first chunk of the next tiles of K and V. With pages, its column of the caches.
  Tensor<const T> next_[2];
  Pages pages_;
  int own_end_;  // Where its row would be in a tile that started after the last key.
  Tile::Chunks chunks_;
  int keys_left_;
  u32 stage_ = 0;
};
