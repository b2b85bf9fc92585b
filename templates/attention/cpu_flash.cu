// The general CPU kernel. Each lane of a vector is a row, so a softmax needs no sum across lanes,
// and K and V are never transposed: their elements are broadcast, in the order that they lie in.
//
// A block's rows are STRIPS strips, which stay in L2. It widens BLOCK_N keys and values once, and
// passes them over each strip in turn, whose queries and weights stay in L1 meanwhile.
#include "cpu_mask.cuh"

constexpr int kStripRows = VECTORS * LANES;
constexpr int kHeadQuads = ceil_div(kHeadSize, 4);
// An odd number of cache lines spreads the keys over L1's sets.
constexpr int kKeyFloats = (ceil_div(kHeadSize, 16) | 1) * 16;

static_assert(BLOCK_M == STRIPS * kStripRows, "the manifest sizes the grid");
static_assert(BLOCK_N % TILE == 0 && BLOCK_N % LANES == 0, "keys are whole tiles and vectors");

// A number for each row of a strip.
using Column = Floats[VECTORS];

// kSize columns of sums, in registers. A step loads VECTORS vectors and broadcasts kSize floats,
// and all its multiply-adds are independent, which hides their latency.
template <int kSize>
struct Tile {
  Column sums[kSize] = {};

  // sums[i] += scalars[i * kAcross + step * kAlong] * columns[step]
  template <int kAcross, int kAlong>
  WT_INLINE void add_products(const float* scalars, const Column* columns, int steps) {
#pragma GCC unroll 2
    for (int step = 0; step < steps; ++step, scalars += kAlong) {
      Column column;
      WT_UNROLL for (int j = 0; j < VECTORS; ++j) column[j] = cpu::in_register(columns[step][j]);
      WT_UNROLL for (int i = 0; i < kSize; ++i) {
        const Floats scalar = cpu::broadcast<LANES>(scalars + i * kAcross);
        WT_UNROLL for (int j = 0; j < VECTORS; ++j) sums[i][j] += scalar * column[j];
      }
    }
  }

  template <class Visit>
  WT_INLINE void for_each(Visit visit) {
    WT_UNROLL for (int i = 0; i < kSize; ++i) {
      WT_UNROLL for (int j = 0; j < VECTORS; ++j) visit(sums[i][j], i, j);
    }
  }
};

struct Strip {
  Column queries[kHeadQuads * 4], sums[kHeadQuads * 4];
  Column tops, totals, slopes;
  Ints positions[VECTORS];
};

struct Scratch {
  // A strip can start at any key, so its last tile can pass the end. Those logits are never used.
  float keys[BLOCK_N + TILE][kKeyFloats], values[BLOCK_N][kKeyFloats];
  Column weights[BLOCK_N + TILE];
  Strip strips[STRIPS];
  Column marks[BLOCK_N];
};
static_assert(sizeof(Scratch) <= SCRATCH_BYTES, "the manifest sizes the scratch memory");

// Moves 4x4 floats from rows that are `from_stride` apart to columns that are `to_stride` apart.
WT_INLINE void transpose_quads(float* to, int to_stride, const float* from, int from_stride) {
  cpu::Quad quads[4];
  WT_UNROLL for (int i = 0; i < 4; ++i) quads[i] = cpu::load<cpu::Quad>(from + i * from_stride);
  cpu::transpose(quads);
  WT_UNROLL for (int i = 0; i < 4; ++i) cpu::store(to + i * to_stride, quads[i]);
}

WT_INLINE float* lanes_of(Column& column) { return reinterpret_cast<float*>(column); }

WT_INLINE void start(Strip& strip, const Attention& group, Range rows) {
  for (int first = 0; first < kStripRows; first += 4) {
    float heads[4][kHeadQuads * 4];
    for (int i = 0; i < 4; ++i) {
      // Past the last row, repeat it. Those sums are never stored.
      const int lane = first + i, row = min(rows.begin + lane, rows.end - 1);
      widen_head(heads[i], group.query(row));
      strip.positions[lane / LANES][lane % LANES] = group.position(row);
      strip.slopes[lane / LANES][lane % LANES] = group.slope(row);
    }
    for (int at = 0; at < kHeadSize; at += 4) {
      transpose_quads(lanes_of(strip.queries[at]) + first, kStripRows, heads[0] + at,
                      kHeadQuads * 4);
    }
  }
  __builtin_memset(strip.sums, 0, sizeof strip.sums);
  for (int j = 0; j < VECTORS; ++j)
    strip.tops[j] = splat(Softmax::kLowest), strip.totals[j] = Floats{};
}

WT_INLINE void finish(Strip& strip, const Work& work, Partial* partials, Range rows) {
  for (int first = 0; first < rows.size(); first += 4) {
    float heads[4][kHeadQuads * 4];
    for (int at = 0; at < kHeadSize; at += 4) {
      transpose_quads(heads[0] + at, kHeadQuads * 4, lanes_of(strip.sums[at]) + first, kStripRows);
    }
    for (int lane = first; lane < min(first + 4, rows.size()); ++lane) {
      deliver<kHeadSize>(work, partials, rows.begin + lane, 0, heads[lane - first],
                         {lanes_of(strip.tops)[lane], lanes_of(strip.totals)[lane]});
    }
  }
}

// A mask's rows run along the keys, so its marks have to be transposed.
WT_INLINE void load_marks(Column* marks, const Attention& group, Range rows, Range keys) {
  for (int first = 0; first < kStripRows; first += 4) {
    const MaskElement* from[4];
    for (int i = 0; i < 4; ++i) from[i] = group.mask_row(rows.begin + first + i);
    for (int key = 0; key < keys.size(); key += LANES) {
      float loaded[4][LANES];
      for (int i = 0; i < 4; ++i)
        cpu::store(loaded[i], load_marks(group, from[i], keys.begin + key));
      for (int at = 0; at < LANES; at += 4) {
        transpose_quads(lanes_of(marks[key + at]) + first, kStripRows, loaded[0] + at, LANES);
      }
    }
  }
}

// Turns the products with `keys` into weights, and gives the factors for the strip's old sums.
// `marks` is null if there are none.
WT_INLINE void weigh(Strip& strip, Column* __restrict__ weights, Column& factors,
                     const Attention& group, Range keys, Range unmasked, const Column* marks) {
  const float gain = group.gain();
  Column tops, totals = {};
  WT_UNROLL for (int j = 0; j < VECTORS; ++j) tops[j] = strip.tops[j];
  for (int key = keys.begin; key < keys.end; ++key) {
    const bool at_edge = !unmasked.has(key);
    WT_UNROLL for (int j = 0; j < VECTORS; ++j) {
      const Ints ahead = strip.positions[j] - key;
      Floats logits = to_logits(group, weights[key - keys.begin][j] * gain, strip.slopes[j], ahead);
      if (marks != nullptr) logits = masked(logits, Ints(marks[key - keys.begin][j]));
      if (__builtin_expect(at_edge, false)) logits = hide_unseen(logits, ahead, group.window);
      weights[key - keys.begin][j] = logits;
      tops[j] = higher(tops[j], logits);
    }
  }
  for (int i = 0; i < keys.size(); ++i) {
    WT_UNROLL for (int j = 0; j < VECTORS; ++j) {
      totals[j] += weights[i][j] = weight_of(weights[i][j] - tops[j]);
    }
  }
  WT_UNROLL for (int j = 0; j < VECTORS; ++j) {
    factors[j] = weight_of(strip.tops[j] - tops[j]);
    strip.totals[j] = strip.totals[j] * factors[j] + totals[j];
    strip.tops[j] = tops[j];
  }
}

// These two stay out of line, so that their tiles have all the registers.
__attribute__((noinline)) static void multiply_keys(Column* products, const Column* queries,
                                                    const float* keys, int count,
                                                    cpu::Prefetcher& next) {
  for (int key = 0; key < count; key += TILE) {
    next.step();
    Tile<TILE> tile;
    tile.add_products<kKeyFloats, 1>(keys + key * kKeyFloats, queries, kHeadSize);
    tile.for_each([&](Floats product, int i, int j) { products[key + i][j] = product; });
  }
}

template <int kSize>
WT_INLINE void add_value_tile(Column* sums, const Column& factors, const Column* weights,
                              const float* values, int count) {
  Tile<kSize> tile;
  tile.for_each([&](Floats& sum, int i, int j) { sum = sums[i][j] * factors[j]; });
  tile.template add_products<1, kKeyFloats>(values, weights, count);
  tile.for_each([&](Floats sum, int i, int j) { sums[i][j] = sum; });
}

__attribute__((noinline)) static void multiply_values(Column* sums, const Column& factors,
                                                      const Column* weights, const float* values,
                                                      int count, cpu::Prefetcher& next) {
  constexpr int kRest = kHeadSize % TILE, kWhole = kHeadSize - kRest;
  for (int at = 0; at < kWhole; at += TILE) {
    next.step();
    add_value_tile<TILE>(sums + at, factors, weights, values + at, count);
  }
  if constexpr (kRest > 0) {
    add_value_tile<max(kRest, 1)>(sums + kWhole, factors, weights, values + kWhole, count);
  }
}

extern "C" __global__ void attention_cpu_flash(ATTENTION_PARAMETERS, Partial* partials,
                                               int splits) {
  Scratch& scratch = *wt::dynamic_shared<Scratch>();
  const Work work = Work::of_block({ATTENTION_ARGUMENTS}, BLOCK_M, TILE);
  if (work.is_spare()) return;
  const Attention& group = work.group;
  const int strips = ceil_div(work.rows.size(), kStripRows);
  const auto rows_of = [&](int strip) { return work.rows.part(strip, strips, kStripRows); };

  for (int s = 0; s < strips; ++s) start(scratch.strips[s], group, rows_of(s));

  const int passes = ceil_div(work.keys.size(), BLOCK_N);
  for (int pass = 0; pass < passes; ++pass) {
    const Range tile = work.keys.part(pass, passes, TILE);
    Survey surveys[STRIPS];
    Range staged = {tile.end, tile.begin};
    for (int s = 0; s < strips; ++s) {
      const Range rows = rows_of(s);
      surveys[s] = Survey::of<kStripRows>(group, rows, tile & group.visible_to_any(rows));
      const Range seen = surveys[s].keys;
      if (seen.size() > 0) staged = {min(staged.begin, seen.begin), max(staged.end, seen.end)};
    }
    if (staged.size() <= 0) continue;

    for (int i = 0; i < staged.size(); ++i) {
      widen_head(scratch.keys[i], group.key(staged.begin + i));
      widen_head(scratch.values[i], group.value(staged.begin + i));
    }
    const Range next = group.first_run(work.keys.part(pass + 1, passes, TILE));
    cpu::Prefetcher next_keys(group.key(next.begin), k_row, next.size(), kHeadSize,
                              strips * ceil_div(staged.size(), TILE));
    cpu::Prefetcher next_values(group.value(next.begin), v_row, next.size(), kHeadSize,
                                strips * max(kHeadSize / TILE, 1));

    for (int s = 0; s < strips; ++s) {
      Strip& strip = scratch.strips[s];
      const Range seen = surveys[s].keys;
      if (seen.size() == 0) continue;
      const int skipped = seen.begin - staged.begin;
      Column* const marks = kMasked && surveys[s].marked ? scratch.marks : nullptr;
      if (marks != nullptr) load_marks(marks, group, rows_of(s), seen);
      Column factors;
      multiply_keys(scratch.weights, strip.queries, scratch.keys[skipped], seen.size(), next_keys);
      weigh(strip, scratch.weights, factors, group, seen, group.visible_to_all(rows_of(s)), marks);
      multiply_values(strip.sums, factors, scratch.weights, scratch.values[skipped], seen.size(),
                      next_values);
    }
  }

  for (int s = 0; s < strips; ++s) finish(scratch.strips[s], work, partials, rows_of(s));
}
