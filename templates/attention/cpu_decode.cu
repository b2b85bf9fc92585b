// Decoding on a CPU, where a group has too few rows to fill a vector. Vectors run along the head,
// and K and V are read where they lie, once from memory for all the rows.
//
// BLOCK_N keys stay in L1 while the rows pass over them, ROWS at a time. Each read of a key
// prefetches its value, and each read of a value the key BLOCK_N on, so memory is never idle.
#include <warptune/reductions.cuh>

#include "cpu_mask.cuh"

constexpr int kHeadVectors = kHeadSize / LANES;
constexpr int kLineVectors = max(cpu::kLineBytes / int(LANES * sizeof(T)), 1);

static_assert(kHeadSize % LANES == 0, "a head is whole vectors");
static_assert(BLOCK_M % ROWS == 0 && BLOCK_N % COLUMNS == 0 && BLOCK_N % LANES == 0,
              "a block is whole tiles and vectors");

struct Row {
  Floats query[kHeadVectors], sums[kHeadVectors];
  alignas(Floats) float weights[BLOCK_N];
  Softmax softmax;
  float factor;  // For the sums from before these weights.
};
static_assert(BLOCK_M * sizeof(Row) <= SCRATCH_BYTES, "the manifest sizes the scratch memory");

WT_INLINE void prefetch(const T* head, int vector) {
  if (PREFETCH && vector % kLineVectors == 0) __builtin_prefetch(head + vector * LANES, 0, 2);
}

// The dot products of ROWS rows with COLUMNS keys, from number `first` of `keys` on.
WT_INLINE void multiply_keys(Row* rows, const Attention& group, Range keys, int first) {
  const T *from_k[COLUMNS], *from_v[COLUMNS];
  WT_UNROLL for (int j = 0; j < COLUMNS; ++j) {
    // Past the last key, repeat it. Those products are masked.
    const int key = min(keys.begin + first + j, keys.end - 1);
    from_k[j] = group.key(key), from_v[j] = group.value(key);
  }
  Floats sums[ROWS][COLUMNS] = {};
#pragma GCC unroll 4
  for (int at = 0; at < kHeadVectors; ++at) {
    Floats queries[ROWS];
    WT_UNROLL for (int i = 0; i < ROWS; ++i) queries[i] = cpu::in_register(rows[i].query[at]);
    WT_UNROLL for (int j = 0; j < COLUMNS; ++j) {
      prefetch(from_v[j], at);
      const Floats key = cpu::in_register(cpu::widen<LANES>(from_k[j] + at * LANES));
      WT_UNROLL for (int i = 0; i < ROWS; ++i) sums[i][j] += queries[i] * key;
    }
  }
  WT_UNROLL for (int i = 0; i < ROWS; ++i) {
    WT_UNROLL for (int j = 0; j < COLUMNS; ++j) {
      rows[i].weights[first + j] = cpu::sum_lanes<LANES>(sums[i][j]);
    }
  }
}

// Turns a row's products with `keys` into weights.
WT_INLINE void weigh(Row& row, int index, const Attention& group, Range keys, bool marked) {
  Ints lanes;
  for (int lane = 0; lane < LANES; ++lane) lanes[lane] = lane;
  const Floats slopes = splat(group.slope(index));
  Floats tops = splat(MASKED), totals = {};
  for (int first = 0; first < keys.size(); first += LANES) {
    const Ints ahead = group.position(index) - keys.begin - first - lanes;
    const Floats scaled = cpu::load<Floats>(row.weights + first) * group.gain();
    Floats logits = to_logits(group, scaled, slopes, ahead);
    if (marked)
      logits = masked(logits, load_marks(group, group.mask_row(index), keys.begin + first));
    logits = lanes < keys.size() - first ? hide_unseen(logits, ahead, group.window) : splat(MASKED);
    cpu::store(row.weights + first, logits);
    tops = higher(tops, logits);
  }
  row.factor = row.softmax.raise(cpu::fold_lanes(tops, wt::Max{}));
  for (int first = 0; first < keys.size(); first += LANES) {
    const Floats weights = weight_of(cpu::load<Floats>(row.weights + first) - row.softmax.top);
    cpu::store(row.weights + first, weights);
    totals += weights;
  }
  row.softmax.total += cpu::sum_lanes<LANES>(totals);
}

// Adds the weighted values to kVectors vectors of ROWS rows' sums, from vector `at` on.
template <int kVectors>
WT_INLINE void multiply_values(Row* rows, const Attention& group, Range keys, int at) {
  Floats sums[ROWS][kVectors];
  WT_UNROLL for (int i = 0; i < ROWS; ++i) {
    WT_UNROLL for (int j = 0; j < kVectors; ++j) sums[i][j] = rows[i].sums[at + j] * rows[i].factor;
  }
  for (Range run = group.first_run(keys);; run = group.first_run({run.end, keys.end})) {
    const T *from_v = group.value(run.begin), *next_k = group.key(run.begin + keys.size());
    for (int key = run.begin - keys.begin; key < run.end - keys.begin; ++key) {
      Floats weights[ROWS];
      WT_UNROLL for (int i = 0; i < ROWS; ++i) weights[i] =
          cpu::broadcast<LANES>(rows[i].weights + key);
      WT_UNROLL for (int j = 0; j < kVectors; ++j) {
        prefetch(next_k, at + j);
        const Floats value = cpu::in_register(cpu::widen<LANES>(from_v + (at + j) * LANES));
        WT_UNROLL for (int i = 0; i < ROWS; ++i) sums[i][j] += weights[i] * value;
      }
      from_v += group.v.row_stride, next_k += group.k.row_stride;
    }
    if (run.end == keys.end) break;
  }
  WT_UNROLL for (int i = 0; i < ROWS; ++i) {
    WT_UNROLL for (int j = 0; j < kVectors; ++j) rows[i].sums[at + j] = sums[i][j];
  }
}

extern "C" __global__ void attention_cpu_decode(ATTENTION_PARAMETERS, Partial* partials,
                                                int splits) {
  Row* const rows = wt::dynamic_shared<Row>();
  const Work work = Work::of_block({ATTENTION_ARGUMENTS}, BLOCK_M, LANES);
  if (work.is_spare()) return;
  const Attention& group = work.group;

  // Past the last row, repeat it. Those sums are never stored.
  const int count = ceil_div(work.rows.size(), ROWS) * ROWS;
  const auto index_of = [&](int i) { return min(work.rows.begin + i, work.rows.end - 1); };
  for (int i = 0; i < count; ++i) {
    rows[i] = {};
    rows[i].softmax = Softmax::empty();
    widen_head(reinterpret_cast<float*>(rows[i].query), group.query(index_of(i)));
  }

  for (int begin = work.keys.begin; begin < work.keys.end; begin += BLOCK_N) {
    const Range tile = {begin, min(begin + BLOCK_N, work.keys.end)};
    const auto [seen, marked] = Survey::of<BLOCK_M>(group, work.rows, tile);
    if (seen.size() == 0) continue;
    for (int i = 0; i < count; i += ROWS) {
      for (int first = 0; first < seen.size(); first += COLUMNS) {
        multiply_keys(rows + i, group, seen, first);
      }
    }
    for (int i = 0; i < count; ++i) weigh(rows[i], index_of(i), group, seen, marked);
    for (int i = 0; i < count; i += ROWS) {
      constexpr int kWidth = min(COLUMNS, kHeadVectors);
      constexpr int kRest = kHeadVectors % kWidth, kWhole = kHeadVectors - kRest;
      for (int at = 0; at < kWhole; at += kWidth)
        multiply_values<kWidth>(rows + i, group, seen, at);
      if constexpr (kRest > 0) multiply_values<max(kRest, 1)>(rows + i, group, seen, kWhole);
    }
  }

  for (int i = 0; i < work.rows.size(); ++i) {
    deliver<kHeadSize>(work, partials, work.rows.begin + i, 0,
                       reinterpret_cast<const float*>(rows[i].sums), rows[i].softmax);
  }
}
