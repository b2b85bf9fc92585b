// What the attention kernels share: the problem, and a block's part of it.
//
// The query heads that share a head of K and V are a *group*, and kernels see a group as one matrix
// of *rows*: row r is query r / kGroup of its head r % kGroup. So each key that is loaded serves
// every head that needs it, and the rows of a tile lie close together on the causal diagonal.
//
// Packed queries are a batch of one, in whose rows the sequences follow one another.
#pragma once

#include <warptune/math.cuh>

#include "operands.cuh"
#include "softmax.cuh"

constexpr int kHeadSize = SHAPE_HEAD_SIZE, kKvHeads = SHAPE_KV_HEADS;
constexpr int kGroup = SHAPE_HEADS / kKvHeads;

struct Attention {
  Tensor<T> o;
  Tensor<const T> q, k, v;
  Tensor<float> lse;
  const float* slopes;
  float scale, cap;
  int batches, queries, keys, window, first_position;
  const int* lengths;
  Mask mask;
  Pages pages;
  Offsets query_offsets, key_offsets;

  // Each sequence has kKvHeads groups. The functions below are for one of them, whose `keys` are
  // its sequence's own. No kernel reads a key or a value past those.
  WT_INLINE Attention group(u32 index) const {
    const int batch = kPacked ? 0 : index / kKvHeads, head = index % kKvHeads;
    Attention one = *this;
    one.o.skip(batch, head * kGroup), one.q.skip(batch, head * kGroup);
    one.k.skip(kPaged ? 0 : batch, head), one.v.skip(kPaged ? 0 : batch, head);
    if (OPTION_ALIBI) one.slopes += head * kGroup;
    if (OPTION_LSE) one.lse.skip(batch, head * kGroup);
    if (kMasked) one.mask.rows.skip(batch, head * kGroup);
    if (kLengths || kPacked) one.confine_to(int(index / kKvHeads) - kPacked);
    return one;
  }

  WT_INLINE int rows() const { return queries * kGroup; }
  WT_INLINE T* output(u32 row) const { return o.at(row % kGroup, row / kGroup); }
  WT_INLINE const T* query(u32 row) const { return q.at(row % kGroup, row / kGroup); }
  WT_INLINE const T* key(int index) const {
    return kPaged ? pages.locate(k, index) : k.at(0, index);
  }
  WT_INLINE const T* value(int index) const {
    return kPaged ? pages.locate(v, index) : v.at(0, index);
  }
  // As many of the first keys as lie one row's stride apart.
  WT_INLINE Range first_run(Range some) const {
    return kPaged ? Range{some.begin, min((some.begin | pages.last_row()) + 1, some.end)} : some;
  }

  // The last row stands in for any past the end.
  WT_INLINE const MaskElement* mask_row(int row) const {
    const u32 own = min(row, rows() - 1);
    return mask.rows.at(own % kGroup, own / kGroup);
  }

  WT_INLINE float* lse_of(u32 row) const { return lse.at(row % kGroup, row / kGroup); }

  // The key that a row's query is level with. It need not exist.
  WT_INLINE int position(u32 row) const { return int(row / kGroup) + first_position; }

  WT_INLINE Range visible(int row) const {
    const int at = position(row);
    return Range::between(max(at - window + 1, 0), min(at + (OPTION_CAUSAL ? 1 : window), keys));
  }

  // Both ends of a row's visible keys grow with the row, so the outer rows decide these.
  WT_INLINE Range visible_to_any(Range rows) const {
    return Range{visible(rows.begin).begin, visible(rows.end - 1).end} & Range{0, keys};
  }
  WT_INLINE Range visible_to_all(Range rows) const {
    return visible(rows.begin) & visible(rows.end - 1);
  }

  // A dot product times the gain, and then capped, is a logit. That loses the slope for each key of
  // distance, and meets the mask last.
  WT_INLINE float gain() const {
    return OPTION_SOFTCAP ? __fdividef(scale, cap) : scale * kLogitScale;
  }
  template <class Real>
  WT_INLINE Real capped(Real scaled) const {
    return OPTION_SOFTCAP ? cap * kLogitScale * wt::math::tanh<Real>(scaled) : scaled;
  }
  WT_INLINE float slope(u32 row) const {
    return OPTION_ALIBI ? slopes[row % kGroup] * kLogitScale : 0;
  }

  WT_INLINE float logit(float product, int row, int key) const {
    if (!visible(row).has(key)) return MASKED;
    float result = capped(product * gain());
    if (OPTION_ALIBI) result -= slope(row) * fabsf(float(position(row) - key));
    return kMasked ? masked(result, mask_row(row)[i64(key) * mask.key_stride]) : result;
  }

 private:
  WT_INLINE void confine_to(int sequence) {
    if (kPacked && !query_offsets.is_given(sequence)) {
      keys = 0;
    } else if (kLengths) {
      keys = min(max(lengths[sequence], 0), keys);
      if (kPaged) pages.table += sequence * pages.table_stride;
    } else {
      const Range own = key_offsets[sequence];
      k.data = k.at(0, own.begin), v.data = v.at(0, own.begin), keys = own.size();
    }
    if (!kTopLeft) first_position = keys - (kPacked ? query_offsets[sequence].end : queries);
  }
};

// A block's part of the problem: some rows of a group, against some keys. The grid's x counts tiles
// of rows in all groups, and its y the parts that their keys are split into.
struct Work {
  u32 group_index;
  Attention group;
  Range rows, keys;

  static WT_INLINE Work of_block(const Attention& all, int tile_rows, int key_unit) {
    const Tile tile =
        kPacked ? packed_tile(all.query_offsets, tile_rows) : even_tile(all, tile_rows);
    const Attention group = all.group(tile.group_index);
    return {tile.group_index, group, tile.rows,
            group.visible_to_any(tile.rows).part(blockIdx.y, gridDim.y, key_unit)};
  }

  // The host does not know the offsets, so it launches enough blocks for any.
  WT_INLINE bool is_spare() const { return kPacked && rows.size() == 0; }

 private:
  struct Tile {
    u32 group_index;
    Range rows;
  };

  // Under a causal mask later rows see more keys, so they go first, and the launch ends with its
  // shortest blocks. That order holds within bands of groups, whose keys can stay in cache.
  static WT_INLINE Tile even_tile(const Attention& all, int tile_rows) {
    constexpr u32 kBand = WT_CPU ? 1 : 8;
    const u32 tiles = ceil_div(all.rows(), tile_rows);
    const u32 first = blockIdx.x / tiles / kBand * kBand, within = blockIdx.x - first * tiles;
    const u32 band = min(kBand, all.batches * kKvHeads - first);
    const int top = (tiles - 1 - within / band) * tile_rows;
    return {first + within % band, {top, min(top + tile_rows, all.rows())}};
  }

  // Each sequence is allowed one ragged tile. Its first tile's number then follows from its offset
  // alone, so a block can find its sequence by bisection. Later rows go first here too.
  static WT_INLINE Tile packed_tile(const Offsets& offsets, int tile_rows) {
    const int tile = (gridDim.x - 1 - blockIdx.x) / kKvHeads;
    const auto first_tile = [&](int sequence) {
      return offsets.start(sequence) * kGroup / tile_rows + sequence + 1;
    };
    int sequence = -1;
    for (int last = offsets.sequences; sequence < last;) {
      const int middle = (sequence + last + 1) / 2;
      first_tile(middle) <= tile ? sequence = middle : last = middle - 1;
    }
    const Range own = {offsets[sequence].begin * kGroup, offsets[sequence].end * kGroup};
    const int before = min(tile - first_tile(sequence), ceil_div(own.size(), tile_rows));
    const int top = own.begin + before * tile_rows;
    return {(sequence + 1) * kKvHeads + blockIdx.x % kKvHeads, own & Range{top, top + tile_rows}};
  }
};
