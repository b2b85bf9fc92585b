// How the weights are packed for tensor cores, and how they get there.
//
// A *panel* is 16 columns. It is a series of *chunks*, each 128 deep, in which every lane finds its
// own codes as whole 16-byte runs, and neighbouring lanes read neighbouring runs.
#pragma once

#include <warptune/mma.cuh>

#include "quantized.cuh"

namespace mma = wt::mma;

constexpr int kChunkDepth = 128;
constexpr int kChunkSlabs = kChunkDepth / mma::kSlabDepth;
constexpr int kChunkGroups = kChunkDepth / SCALE_DEPTH;

// A lane has two columns, and eight codes of each in a slab.
constexpr int kColumnWords = 8 / kWordCodes, kSlabWords = 2 * kColumnWords;
constexpr int kChunkRuns = kChunkSlabs * kSlabWords / 4;

static_assert(sizeof(T) == 2 && WT_WARP_SIZE == 32, "the instructions take f16 or bf16");
static_assert(SCALE_DEPTH % mma::kSlabDepth == 0, "a slab lies within a group");

// Where code i lies in a word. One mask then gives two consecutive codes, one in each half.
WT_INLINE constexpr int code_shift(int i) { return i / 2 * kBits + i % 2 * 16; }

// Four lanes have the same two columns, and so the same scales and zero points.
struct alignas(32) Chunk {
  wt::Run<u32, 4> codes[kChunkRuns][32];
  wt::Run<T_scales, 2> scales[kChunkGroups][8];
#if OPTION_ZEROS
  wt::u16 zeros[kChunkGroups][8];
#endif
};
static_assert(sizeof(Chunk) == CHUNK_BYTES, "the manifest sizes a chunk");

// A warp packs a chunk.
extern "C" __global__ void quantized_mma_pack(u8* packed, const u8* codes, const T_scales* scales,
                                              const u8* zeros, int n, int k) {
  const Weights weights = {codes, scales, zeros, n, k};
  Chunk& chunk = reinterpret_cast<Chunk*>(packed)[i64(blockIdx.x) * gridDim.y + blockIdx.y];
  const auto column = [](int side) { return blockIdx.x * mma::kSize + mma::slab_row(side); };
  const int start = blockIdx.y * kChunkDepth, lane = mma::lane();

#pragma unroll 1
  for (int word = 0; word < kChunkRuns * 4; ++word) {
    const int slab = word / kSlabWords, side = word / kColumnWords % 2;
    const int depth = slab * mma::kSlabDepth + mma::slab_depth() + word % kColumnWords * kWordCodes;
    chunk.codes[word / 4][lane].at[word % 4] =
        weights.arranged_word<code_shift>(column(side), start + depth);
  }
  if (const int group = lane % 4; group < kChunkGroups) {
    const int depth = start + group * SCALE_DEPTH;
    chunk.scales[group][lane / 4] = {
        {weights.scale(column(0), depth), weights.scale(column(1), depth)}};
#if OPTION_ZEROS
    chunk.zeros[group][lane / 4] = weights.zero(column(0), depth) | weights.zero(column(1), depth)
                                                                        << 8;
#endif
  }
}

// The sum of two pairs of T. Before sm_90, bf16 has only a multiply-add.
WT_INLINE u32 add_pairs(u32 x, u32 y) {
  if (DTYPE_F16) asm("add.rn.f16x2 %0, %0, %1;" : "+r"(x) : "r"(y));
  if (DTYPE_BF16) asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(x) : "r"(0x3f803f80), "r"(y));
  return x;
}

// (word & mask) ^ constant. Left to itself, the compiler spends an instruction on each immediate.
WT_INLINE u32 mask_into(u32 word, u32 mask, u32 constant) {
  asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(word) : "r"(mask), "r"(constant));
  return word;
}

// Turns codes into T, less their zero point, with no conversion and no rounding. From 1024 on in
// f16, and from 128 on in bf16, a number has its integer in its lowest bits.
class Levels {
 public:
  explicit WT_INLINE Levels(u32 zero)
      : offset_(kSplit ? kBoth * (wt::bit_cast<u32>(float(128 - int(zero))) >> 16)
                       : kBoth * (0x8000 | kBias | zero)) {}

  // Of the codes at the bottom of a word's two halves.
  WT_INLINE u32 pair(u32 word) const {
    if (!kSplit) return add_pairs(mask_into(word, kBoth * kCodeMask, kBoth * kBias), offset_);
    // Only seven bits fit. The eighth lands in an exponent, and chooses between -256 and -128.
    const u32 centred = add_pairs(mask_into(word, kBoth * 0x7f, kBoth * kBias),
                                  mask_into(word, kBoth * 0x80, kBoth * 0xc380));
    return OPTION_ZEROS ? add_pairs(centred, offset_) : centred;
  }

 private:
  static constexpr bool kSplit = DTYPE_BF16 && kBits == 8;
  static constexpr u32 kBoth = 0x10001, kBias = DTYPE_F16 ? 0x6400 : 0x4300;

  u32 offset_;
};

// A lane's share of a chunk, in registers.
struct ChunkShare {
  wt::Run<u32, 4> codes[kChunkRuns];
  wt::Run<T_scales, 2> scales[kChunkGroups];
  u32 zeros[kChunkGroups];

  // With kStream, the chunk is in global memory, and is read once.
  template <bool kStream>
  WT_INLINE void load(const Chunk& chunk) {
#pragma unroll
    for (int run = 0; run < kChunkRuns; ++run) {
      const wt::Run<u32, 4>& own = chunk.codes[run][mma::lane()];
      codes[run] = kStream ? wt::stream_run<4>(own.at) : own;
    }
#pragma unroll
    for (int group = 0; group < kChunkGroups; ++group) {
      scales[group] = chunk.scales[group][mma::lane() / 4];
#if OPTION_ZEROS
      zeros[group] = chunk.zeros[group][mma::lane() / 4];
#else
      zeros[group] = kMiddleCode * 0x101;
#endif
    }
  }

  // The codes less their zero points. They are not scaled, which would round them.
  WT_INLINE mma::Slab slab(int index) const {
    mma::Slab slab;
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      const Levels levels(zeros[index * mma::kSlabDepth / SCALE_DEPTH] >> 8 * side & 0xff);
#pragma unroll
      for (int i = 0; i < 8; i += 2) {
        const int word = index * kSlabWords + side * kColumnWords + i / kWordCodes;
        slab.runs[side].at[i / 2] =
            levels.pair(codes[word / 4].at[word % 4] >> code_shift(i % kWordCodes));
      }
    }
    return slab;
  }
};
