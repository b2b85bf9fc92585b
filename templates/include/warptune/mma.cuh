// A warp's 16x16x16 product of f16 or bf16 into f32: mma.sync on NVIDIA (sm_80 and later, and sm_75
// for f16), MFMA on AMD (gfx90a, gfx942). A kernel that asks this header where elements lie runs on
// all of them. From sm_89 on, there is also a 16x16x32 product of f8e4m3.
#pragma once

#include <warptune/async_copy.cuh>
#include <warptune/run.cuh>

namespace wt::mma {

constexpr int kSize = 16;

// The depth of one product. An operand of fp8 has two elements in the place of one.
template <class Element>
constexpr int kDepth = kSize * 2 / sizeof(Element);

// A lane's share of a 16x16 operand.
struct Fragment {
  u32 words[kSize * kSize / 2 / WT_WARP_SIZE];
};

// A lane's share of the sums: kRuns runs, each of kRun consecutive columns.
constexpr int kRun = WT_CUDA ? 2 : 4;
constexpr int kRuns = kSize * kSize / kRun / WT_WARP_SIZE;
struct Sums {
  Run<float, kRun> runs[kRuns];
};

// A lane's share of 16 rows of an operand, 32 deep, read straight from global memory: a 16-byte run
// of each of kSlabRows rows. Elements then meet the instruction in another order of K than it
// documents, which does no harm when both operands come this way.
constexpr int kSlabDepth = 32;
constexpr int kSlabRows = 64 / WT_WARP_SIZE;
struct Slab {
  Run<u32, 4> runs[kSlabRows];
};

WT_INLINE u32 lane() { return threadIdx.x % WT_WARP_SIZE; }

#if WT_CUDA

WT_INLINE int run_row(int run) { return lane() / 4 + run % 2 * 8; }
WT_INLINE int run_column(int run) { return lane() % 4 * 2 + run / 2 * 8; }
WT_INLINE int slab_row(int run) { return lane() / 4 + run * 8; }
WT_INLINE int slab_depth() { return lane() % 4 * 8; }

// Loads four 8x8 matrices. Each group of eight lanes gives the addresses of one matrix's rows.
template <bool kTranspose>
WT_INLINE Fragment load_matrices(const void* row) {
  Fragment f;
#define WT_LDMATRIX(modifier)                                                                 \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(f.words[0]), "=r"(f.words[1]), "=r"(f.words[2]), "=r"(f.words[3])       \
               : "r"(shared_address(row))                                                     \
               : "memory")
  if constexpr (kTranspose) WT_LDMATRIX(".trans");
  if constexpr (!kTranspose) WT_LDMATRIX("");
#undef WT_LDMATRIX
  return f;
}

// From a SharedTile indexed [row][depth].
template <class Tile>
WT_INLINE Fragment load_a(Tile& tile, int row, int depth) {
  constexpr int kChunk = 16 / sizeof(*tile.at(0, 0));
  return load_matrices<false>(tile.at(row + lane() % 16, depth + lane() / 16 * kChunk));
}

// From a SharedTile indexed [column][depth] if kTransposed, and otherwise [depth][column].
template <bool kTransposed, class Tile>
WT_INLINE Fragment load_b(Tile& tile, int depth, int column) {
  constexpr int kChunk = 16 / sizeof(*tile.at(0, 0));
  if constexpr (kTransposed) {
    return load_matrices<false>(
        tile.at(column + lane() % 8 + lane() / 16 * 8, depth + lane() / 8 % 2 * kChunk));
  } else {
    return load_matrices<true>(tile.at(depth + lane() % 16, column + lane() / 16 * 8));
  }
}

// The first or second half of a slab's depth.
WT_INLINE Fragment slab_a(const Slab& slab, int half) {
  const u32 *top = slab.runs[0].at + 2 * half, *bottom = slab.runs[1].at + 2 * half;
  return {{top[0], bottom[0], top[1], bottom[1]}};
}
WT_INLINE Fragment slab_b(const Slab& slab, int half) {
  const u32 *left = slab.runs[0].at + 2 * half, *right = slab.runs[1].at + 2 * half;
  return {{left[0], left[1], right[0], right[1]}};
}

#if __CUDA_ARCH__ >= 800

template <class Element>
WT_INLINE void multiply_add(Sums& sums, const Fragment& a, const Fragment& b) {
#pragma unroll
  for (int i = 0; i < 4; i += 2) {
    float(&top)[2] = sums.runs[i].at, (&bottom)[2] = sums.runs[i + 1].at;
#define WT_MMA(depth, type)                                                           \
  asm volatile("mma.sync.aligned.m16n8k" #depth ".row.col.f32." type "." type         \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(top[0]), "+f"(top[1]), "+f"(bottom[0]), "+f"(bottom[1])         \
               : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]),  \
                 "r"(b.words[i]), "r"(b.words[i + 1]))
    if constexpr (signature::kSame<Element, f16>) WT_MMA(16, "f16");
    if constexpr (signature::kSame<Element, bf16>) WT_MMA(16, "bf16");
    if constexpr (signature::kSame<Element, f8e4m3>) WT_MMA(32, "e4m3");
#undef WT_MMA
  }
}

#else

// Turing's instruction is half as deep, and takes half of each operand's registers as they are.
template <class Element>
WT_INLINE void multiply_add(Sums& sums, const Fragment& a, const Fragment& b) {
  static_assert(signature::kSame<Element, f16>, "sm_75 has no product of bf16");
#pragma unroll
  for (int half = 0; half < 2; ++half) {
#pragma unroll
    for (int i = 0; i < 4; i += 2) {
      float(&top)[2] = sums.runs[i].at, (&bottom)[2] = sums.runs[i + 1].at;
      asm volatile(
          "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
          "{%0, %1, %2, %3};"
          : "+f"(top[0]), "+f"(top[1]), "+f"(bottom[0]), "+f"(bottom[1])
          : "r"(a.words[2 * half]), "r"(a.words[2 * half + 1]), "r"(b.words[i + half]));
    }
  }
}

#endif

#else

// For either operand, a lane holds four consecutive depths of one row or column.
WT_INLINE int run_row(int) { return lane() % 16; }
WT_INLINE int run_column(int) { return lane() / 16 * 4; }
WT_INLINE int slab_row(int) { return lane() % 16; }
WT_INLINE int slab_depth() { return lane() / 16 * 8; }

template <class Tile>
WT_INLINE Fragment load_a(Tile& tile, int row, int depth) {
  return bit_cast<Fragment>(load_run<4>(tile.at(row + lane() % 16, depth + lane() / 16 * 4)));
}

template <bool kTransposed, class Tile>
WT_INLINE Fragment load_b(Tile& tile, int depth, int column) {
  if constexpr (kTransposed) {
    return load_a(tile, column, depth);
  } else {
    // These chips have no transposing load.
    const auto bits = [&](int i) -> u32 {
      return tile.at(depth + lane() / 16 * 4 + i, column + lane() % 16)->bits;
    };
    return {{bits(0) | bits(1) << 16, bits(2) | bits(3) << 16}};
  }
}

WT_INLINE Fragment slab_a(const Slab& slab, int half) {
  return {{slab.runs[0].at[2 * half], slab.runs[0].at[2 * half + 1]}};
}
WT_INLINE Fragment slab_b(const Slab& slab, int half) { return slab_a(slab, half); }

// MFMA leaves a lane four consecutive rows of its result. Swapping the operands transposes that
// result, so the lane gets four consecutive columns of ours.
template <class Element>
WT_INLINE void multiply_add(Sums& sums, const Fragment& a, const Fragment& b) {
  using Floats = float __attribute__((vector_size(16)));
  using Halves = _Float16 __attribute__((vector_size(8)));
  using Shorts = short __attribute__((vector_size(8)));
  Floats d = bit_cast<Floats>(sums);
  if constexpr (signature::kSame<Element, f16>) {
    d = __builtin_amdgcn_mfma_f32_16x16x16f16(bit_cast<Halves>(b), bit_cast<Halves>(a), d, 0, 0, 0);
  } else {
    d = __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(bit_cast<Shorts>(b), bit_cast<Shorts>(a), d, 0, 0,
                                                  0);
  }
  sums = bit_cast<Sums>(d);
}

#endif

// sums += scale * a b, with one scale for run_row(0) and one for run_row(1). The sum is made
// outside the matrix cores, which keep fewer bits than f32 when they add up fp8.
template <class Element>
WT_INLINE void add_scaled_product(Sums& sums, const Fragment& a, const Fragment& b, float scale_0,
                                  float scale_1) {
  Sums product = {};
  multiply_add<Element>(product, a, b);
#pragma unroll
  for (int run = 0; run < kRuns; ++run) {
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      sums.runs[run].at[i] += (run % 2 == 0 ? scale_0 : scale_1) * product.runs[run].at[i];
    }
  }
}

}  // namespace wt::mma
