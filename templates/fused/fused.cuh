// The user's expression as a matrix that kernels can read: its rows are those of the K x L x M x N
// result, and each tensor is broadcast along the axes that it lacks.
#pragma once

#include "parameters.cuh"

#if WT_CPU
#include <warptune/cpu_reals.cuh>
#include <warptune/cpu_rows.cuh>
#else
#include <warptune/row_tile.cuh>
#endif

// The bits of OPTION_EXPRESSION_AXES.
enum Axes { kK = 1, kL = 2, kM = 4, kN = 8, kEveryAxis = 15 };

// How many vectors a CPU evaluates together.
template <int kCount>
struct Vectors {};

#if WT_CPU
template <class Element>
WT_INLINE auto as_floats(const Element* from) {
  return wt::cpu::widen<LANES>(from);
}

// Compilers would convert these one at a time.
WT_INLINE auto as_floats(const bool* from) {
  using namespace wt::cpu;
  const auto shorts = convert<Vector<short, LANES>>(load<Vector<wt::i8, LANES>>(from));
  return convert<Vector<int, LANES>>(shorts) != 0 ? Vector<float, LANES>{} + 1 : 0;
}
#endif

// One variable's values in one row of the result. Whatever it does not need is optimised away.
template <int kAxes, class Element>
class Variable {
 public:
  WT_INLINE Variable(Input<Element> input, wt::u64 row, i64 l, i64 m, i64 n) : same_(input.number) {
    if (kAxes <= 0) return;
    i64 index = row;
    if ((kAxes | kN) != kEveryAxis) {
      index = kAxes & kK ? row / m / l : 0;
      if (kAxes & kL) index = index * l + row / m % l;
      if (kAxes & kM) index = index * m + row % m;
    }
    if (kVaries) row_ = input.tensor + index * n;
    if (!kVaries) same_ = input.tensor[index];
  }

#if WT_CPU
  template <int kCount>
  WT_INLINE auto read(i64 column, Vectors<kCount>) const {
    wt::cpu::Reals<LANES, kCount> reals = same_;
    WT_UNROLL for (int i = 0; i < (kVaries ? kCount : 0); ++i) {
      reals.at[i] = as_floats(row_ + column + i * LANES);
    }
    return reals;
  }
#else
  // Gives a function of (item, lane).
  template <class Tile>
  WT_INLINE auto read(const Tile& tile) const {
    constexpr auto kReuse = kAxes == kEveryAxis ? wt::Reuse::kOnce : wt::Reuse::kOften;
    if constexpr (kVaries) {
      return tile.template load<kReuse>(row_);
    } else {
      return [same = same_](int, int) { return same; };
    }
  }
#endif

 private:
  static constexpr bool kVaries = kAxes > 0 && (kAxes & kN);

  const Element* row_ = nullptr;
  float same_;
};

#if WT_CPU
// Gives the vector at a column, or as many from there on as a second argument says.
template <class... Variables>
WT_INLINE auto row_of(Variables... variables) {
  return [=](i64 column, auto... vectors) __attribute__((always_inline)) {
    if constexpr (sizeof...(vectors) == 0) {
      return option_expression(variables.read(column, Vectors<1>{})...).at[0];
    } else {
      return option_expression(variables.read(column, vectors...)...);
    }
  };
}
#else
template <class... Values>
WT_INLINE auto tile_of(Values... values) {
  return [=](int item, int lane) { return option_expression<float>(values(item, lane)...); };
}

// Loads a tile, and gives its values as a function of (item, lane).
template <class... Variables>
WT_INLINE auto row_of(Variables... variables) {
  return [=](const auto& tile) { return tile_of(variables.read(tile)...); };
}
#endif

template <class Row>
struct Rows {
  Row row;
};

// What <warptune/fold/kernels.cuh> calls a source.
template <int... kAxes, class... Elements>
WT_INLINE auto rows_of(i64 l, i64 m, i64 n, Input<Elements>... inputs) {
  const auto row = [=](i64 index) {
    return row_of(Variable<kAxes, Elements>(inputs, index, l, m, n)...);
  };
  return Rows<decltype(row)>{row};
}

#define FUSED_EXPRESSION rows_of<OPTION_EXPRESSION_AXES>(l, m, n, FUSED_INPUTS)
