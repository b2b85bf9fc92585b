#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <stop_token>
#include <vector>

// Gradient-boosted trees that rank the rows of each group. All the nodes of a level ask the same
// question, which keeps a few rows from being learnt by heart, and lets a tree be walked without a
// branch.
namespace warptune {

inline constexpr size_t kTreeDepth = 7;
inline constexpr size_t kTreeLeaves = 1 << kTreeDepth;

// One input of every row, as the number of thresholds that it exceeds.
struct BinnedInput {
  explicit BinnedInput(const std::vector<float>& values);

  std::vector<float> thresholds;
  std::vector<uint8_t> bins;
};

// Consecutive rows that compete: the trials of one problem.
struct RowGroup {
  size_t begin, end;
  float weight;
};

// It refers to kTreeDepth inputs and thresholds for each tree, and kTreeLeaves leaves.
struct TreesView {
  std::span<const uint32_t> inputs;
  std::span<const float> thresholds, leaves;
};

struct BoostedTrees {
  std::vector<uint32_t> inputs;
  std::vector<float> thresholds, leaves;
};

// Adds to `scores` until, within each group, they differ as the logarithms of the rows' `speeds`
// do. The fastest rows count the most, and a speed of 0 is a failure. Rows outside the groups are
// scored too, and nothing is learnt from them. The same arguments give the same trees.
BoostedTrees Boost(const std::vector<BinnedInput>& inputs, const std::vector<float>& speeds,
                   std::vector<RowGroup> groups, std::vector<float>& scores, uint64_t seed,
                   const std::stop_token& stop);

// Rows are scored so many at a time.
inline constexpr size_t kBatchRows = 8;
using BatchColumn = std::array<float, kBatchRows>;

BatchColumn ScoreBatch(const TreesView& trees, std::span<const BatchColumn> inputs);

}  // namespace warptune
