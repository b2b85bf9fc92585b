// A warp's sums: BLOCK_M rows of PANELS panels.
#pragma once

#include "block_sums.cuh"
#include "mma_chunk.cuh"

constexpr int kThreads = WARPS * WT_WARP_SIZE;
constexpr int kRowFragments = BLOCK_M / mma::kSize;

static_assert(BLOCK_M % mma::kSize == 0 && PANELS >= 1, "a warp owns whole fragments");

WT_INLINE int warp() { return threadIdx.x / WT_WARP_SIZE; }

// The instruction computes W A^T. A lane's sums are then in the two columns whose codes it has
// converted, and a run of activations is an operand just as it was loaded.
class WarpSums {
 public:
  // slab_of_a(i, s) gives slab s of the chunk, for the i-th 16 rows. Each group is summed by
  // itself, and then scaled in f32.
  template <class SlabOfA>
  WT_INLINE void add_chunk(const ChunkShare (&shares)[PANELS], SlabOfA slab_of_a) {
    constexpr int kGroupSlabs = kChunkSlabs / kChunkGroups;
#pragma unroll
    for (int group = 0; group < kChunkGroups; ++group) {
      mma::Sums group_sums[kRowFragments][PANELS] = {};
#pragma unroll
      for (int s = group * kGroupSlabs; s < (group + 1) * kGroupSlabs; ++s) {
        mma::Slab from_w[PANELS];
#pragma unroll
        for (int j = 0; j < PANELS; ++j) from_w[j] = shares[j].slab(s);
#pragma unroll
        for (int i = 0; i < kRowFragments; ++i) {
          const mma::Slab from_a = slab_of_a(i, s);
#pragma unroll
          for (int half = 0; half < 2; ++half) {
#pragma unroll
            for (int j = 0; j < PANELS; ++j) {
              mma::multiply_add<T>(group_sums[i][j], mma::slab_a(from_w[j], half),
                                   mma::slab_b(from_a, half));
            }
          }
        }
      }
      for_elements([&](int i, int j, int run, int element) {
        sums_[i][j].runs[run].at[element] +=
            group_sums[i][j].runs[run].at[element] * float(shares[j].scales[group].at[run % 2]);
      });
    }
  }

  // Writes them to a block's tile, from the column `left` on.
  WT_INLINE void save(float (&tile)[BLOCK_M][BLOCK_N + 4], int left) const {
    for_elements([&](int i, int j, int run, int element) {
      tile[i * mma::kSize + mma::run_column(run) + element]
          [left + j * mma::kSize + mma::run_row(run)] = sums_[i][j].runs[run].at[element];
    });
  }

 private:
  template <class Visit>
  static WT_INLINE void for_elements(Visit visit) {
#pragma unroll
    for (int fragment = 0; fragment < kRowFragments * PANELS; ++fragment) {
#pragma unroll
      for (int i = 0; i < mma::kRuns * mma::kRun; ++i) {
        visit(fragment / PANELS, fragment % PANELS, i / mma::kRun, i % mma::kRun);
      }
    }
  }

  mma::Sums sums_[kRowFragments][PANELS] = {};
};

// The operands of a block. A's rows are padded to whole runs.
struct BlockOperands {
  const T* a;
  const Chunk* packed;
  int m, n, k, top, left;

  WT_INLINE int chunks() const { return ceil_div(k, kChunkDepth); }

  // Rows and panels count from the block's first. Past the last panel, this repeats it.
  WT_INLINE const Chunk* panel(int index) const {
    return packed + i64(min(left / mma::kSize + index, (n - 1) / mma::kSize)) * chunks();
  }
  WT_INLINE bool has_run(int row, int depth) const { return top + row < m && depth < k; }
  WT_INLINE const u32* run_at(int row, int depth) const {
    return reinterpret_cast<const u32*>(a + i64(top + row) * (ceil_div(k, 8) * 8) + depth);
  }
};
