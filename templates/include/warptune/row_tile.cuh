// How a team of GPU threads reads and writes a piece of a row. Each thread has kItems runs of
// kVector elements, and neighbouring threads have neighbouring runs.
//
// Rows are ragged if kVector does not divide their width. Tiles then start a little before the row,
// where the buffer is aligned, and only the runs at its two ends go an element at a time.
#pragma once

#include <warptune/output_run.cuh>

namespace wt {

enum class Reuse { kOnce, kOften };

template <int kThreads, int kItems, int kVector, bool kRagged>
class RowTile {
 public:
  static constexpr int kWidth = kThreads * kItems * kVector;

  // How many tiles cover any row of this width.
  static WT_INLINE i64 count(i64 width) {
    return ceil_div(width + (kRagged ? kVector - 1 : 0), i64(kWidth));
  }

  // Tile `index` of a row of a dense matrix. With a width of 0 it has no elements.
  WT_INLINE RowTile(i64 row, i64 width, i64 index) {
    const i64 start = index * kWidth - (kRagged ? u32(row) * u32(width) % kVector : 0);
    first_ = start + int(threadIdx.x % kThreads) * kVector;
    begin_ = clamped(-first_);
    end_ = clamped(width - first_);
    size_ = clamped(width - start) - clamped(-start);
  }

  // The elements that the whole team has.
  WT_INLINE int size() const { return size_; }

  WT_INLINE bool has(int item, int lane) const {
    if (!kRagged) return offset(item) < end_;
    return offset(item) + lane < end_ && (item > 0 || lane >= begin_);
  }

  // `row` is the address of column 0. Elements that the tile lacks are 0.
  template <Reuse kReuse, class Element>
  WT_INLINE Run<Element, kVector> load(const Element* row, int item) const {
    auto run = load_if_whole<kReuse>(row, item);
    load_if_cut(run, row, item);
    return run;
  }

  template <class Element>
  WT_INLINE void store(Element* row, int item, const Run<Element, kVector>& run) const {
    Element* const to = row + first_ + offset(item);
    if (is_whole(to, item)) {
      write_run(to, run);
    } else if (kRagged) {
#pragma unroll
      for (int lane = 0; lane < kVector; ++lane) {
        if (has(item, lane)) to[lane] = run.at[lane];
      }
    }
  }

  // Folds `value(item, lane)` over the elements that this thread has.
  template <class Op, class Value>
  WT_INLINE float fold(Op op, Value value) const {
    float total = Op::identity();
    for_each([&](int item, int lane) {
      const float next = op(total, value(item, lane));
      total = has(item, lane) ? next : total;
    });
    return total;
  }

  // Visits every place of a thread, whether or not it has an element.
  template <class Visit>
  static WT_INLINE void for_each(Visit visit) {
#pragma unroll
    for (int item = 0; item < kItems; ++item) {
#pragma unroll
      for (int lane = 0; lane < kVector; ++lane) visit(item, lane);
    }
  }

  // All of a thread's runs. Nothing comes between their loads, so they wait for memory together.
  template <class Element>
  struct Runs {
    Run<Element, kVector> runs[kItems];
    WT_INLINE float operator()(int item, int lane) const { return runs[item].at[lane]; }
  };

  template <Reuse kReuse, class Element>
  WT_INLINE Runs<Element> load(const Element* row) const {
    Runs<Element> all;
#pragma unroll
    for (int item = 0; item < kItems; ++item) all.runs[item] = load_if_whole<kReuse>(row, item);
#pragma unroll
    for (int item = 0; item < kItems; ++item) load_if_cut(all.runs[item], row, item);
    return all;
  }

 private:
  static WT_INLINE constexpr int offset(int item) { return item * kThreads * kVector; }
  static WT_INLINE int clamped(i64 count) {
    return count < 0 ? 0 : count < kWidth ? count : kWidth;
  }

  // Runs are sized for the problem's dtype. Those of a wider operand can need more alignment than
  // the buffers have, and then go an element at a time.
  template <class Element>
  static constexpr bool kLinesUp = kVector == 1 || alignof(Run<Element, kVector>) <= WT_ALIGNMENT;

  template <class Element>
  WT_INLINE bool is_whole(const Element* at, int item) const {
    if (!kLinesUp<Element>) return false;
    if (!kRagged) return has(item, 0);
    // A buffer that all rows share, such as a weight, lines up with only some of them.
    const bool aligned = reinterpret_cast<u64>(at) % alignof(Run<Element, kVector>) == 0;
    return aligned && has(item, 0) && has(item, kVector - 1);
  }

  template <Reuse kReuse, class Element>
  WT_INLINE Run<Element, kVector> load_if_whole(const Element* row, int item) const {
    const Element* const from = row + first_ + offset(item);
    const bool whole = is_whole(from, item);
    return kReuse == Reuse::kOnce ? stream_run<kVector>(from, whole)
                                  : load_run<kVector>(from, whole, true);
  }

  // This waits for its elements, to pack them. So it comes after the loads of all whole runs.
  template <class Element>
  WT_INLINE void load_if_cut(Run<Element, kVector>& run, const Element* row, int item) const {
    const Element* const from = row + first_ + offset(item);
    if ((!kRagged && kLinesUp<Element>) || is_whole(from, item)) return;
    Element loose[kVector] = {};
#pragma unroll
    for (int lane = 0; lane < kVector; ++lane) {
      if (has(item, lane)) loose[lane] = from[lane];
    }
#pragma unroll
    for (int lane = 0; lane < kVector; ++lane) run.at[lane] = loose[lane];
  }

  i64 first_;        // the column of this thread's first run, which may be negative
  int begin_, end_;  // the row, counted from there
  int size_;
};

}  // namespace wt
