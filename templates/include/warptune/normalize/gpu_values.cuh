// A tile of a row, held in the registers of a team of threads.
#pragma once

#include <warptune/row_tile.cuh>
#include <warptune/steps.cuh>
#include <warptune/team.cuh>

#ifndef EARLY_WEIGHTS
#define EARLY_WEIGHTS 0
#endif

using Tile = wt::RowTile<TEAM, ITEMS, VECTOR, RAGGED>;
using wt::Reuse;

template <class Team>
class HeldValues {
 public:
  // `count` is how many elements the team has.
  WT_INLINE HeldValues(const Operands& operands, i64 row, Tile tile, Team& team, float count)
      : operands_(operands), start_(row * operands.n), tile_(tile), team_(team), count_(count) {}

  template <Reuse kReuse>
  WT_INLINE void load(const T* matrix) {
    hold(tile_.load<kReuse>(matrix + start_));
  }

  WT_INLINE void load_input() {
    if (EARLY_WEIGHTS) load_weights();
    auto sums = load_row(operands_.x);
    if (!OPTION_RESIDUAL) return hold(sums);
    const auto residual = load_row(operands_.residual);
    hold([&](int item, int lane) { return sums(item, lane) + residual(item, lane); });
#pragma unroll
    for (int item = 0; item < ITEMS; ++item) {
      sums.runs[item] = wt::narrow_run<T>(values_[item]);
      tile_.store(operands_.summed + start_, item, sums.runs[item]);
    }
    hold(sums);
  }

  WT_INLINE float count() const { return count_; }

  template <class Op, class Term>
  WT_INLINE float reduce(Op op, Term term) {
    const auto term_at = [&](int item, int lane) { return term(values_[item][lane]); };
    return team_.reduce(tile_.fold(op, term_at), op);
  }

  template <class Term>
  WT_INLINE void keep(Term term) {
    hold([&](int item, int lane) { return term(values_[item][lane]); });
  }

  template <class Term>
  WT_INLINE float keep_and_sum(Term term) {
    keep(term);
    return reduce(wt::Sum{}, Identity{});
  }

  WT_INLINE void write(const Statistics& statistics) const {
    const Scaling scaling = statistics.scaling(operands_.n, operands_.eps);
#pragma unroll
    for (int item = 0; item < ITEMS; ++item) {
      wt::Run<Weight, VECTOR> weight = weights_.runs[item], bias = biases_.runs[item];
      if (!EARLY_WEIGHTS) {
        if (OPTION_WEIGHT) weight = tile_.load<Reuse::kOften>(operands_.weight, item);
        if (OPTION_BIAS) bias = tile_.load<Reuse::kOften>(operands_.bias, item);
      }
      float y[VECTOR];
#pragma unroll
      for (int lane = 0; lane < VECTOR; ++lane) {
        y[lane] = scaling(values_[item][lane], float(weight.at[lane]), float(bias.at[lane]));
      }
      tile_.store(operands_.y + start_, item, wt::narrow_run<T>(y));
    }
  }

 private:
  // ptxas would put these loads off until the row has come, and so add a trip to memory. It keeps
  // the order only of coherent loads with a barrier between them.
  WT_INLINE void load_weights() {
    if (OPTION_WEIGHT) weights_ = tile_.load<Reuse::kOften>(wt::coherent(operands_.weight));
    if (OPTION_BIAS) biases_ = tile_.load<Reuse::kOften>(wt::coherent(operands_.bias));
    __syncthreads();
  }

  WT_INLINE Tile::Runs<T> load_row(const T* matrix) const {
    return EARLY_WEIGHTS ? tile_.load<Reuse::kOften>(wt::coherent(matrix) + start_)
                         : tile_.load<Reuse::kOnce>(matrix + start_);
  }

  template <class Value>
  WT_INLINE void hold(const Value& value) {
    Tile::for_each([&](int item, int lane) { values_[item][lane] = value(item, lane); });
  }

  const Operands& operands_;
  i64 start_;
  Tile tile_;
  Team& team_;
  float count_;
  float values_[ITEMS][VECTOR];
  Tile::Runs<Weight> weights_ = {}, biases_ = {};
};
