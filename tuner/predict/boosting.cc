#include "tuner/predict/boosting.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/random.h"

namespace warptune {
namespace {

constexpr size_t kTrees = 200;
constexpr float kLearningRate = 0.22;
constexpr float kLeafShrinkage = 0.3;  // in the weights of groups

constexpr size_t kMostBins = 64;
constexpr size_t kRowsForThresholds = 50'000;

// Each tree learns from half of the groups, or the heaviest of those, and each level chooses among
// some of the inputs.
constexpr size_t kMostRowsOfTree = 16'000;
constexpr double kShareOfInputs = 0.3;

// How sharply the fastest rows are preferred. At 20, a row that is 5% slower than another is about
// a third as likely to be drawn. With few groups, more has to be learnt from the slower rows.
float SharpnessFor(size_t groups) { return std::clamp(2.2 * std::log2(1 + groups), 6.0, 20.0); }

// Of the loss, by a row's score. Both are sums if it stands for several rows.
struct Derivatives {
  float slope = 0, curvature = 0;

  void operator+=(const Derivatives& other) {
    slope += other.slope;
    curvature += other.curvature;
  }
  Derivatives operator-(const Derivatives& other) const {
    return {slope - other.slope, curvature - other.curvature};
  }
  float step() const { return slope / (curvature + kLeafShrinkage); }
  float gain() const { return slope * step(); }
};

template <class Item>
void Shuffle(std::vector<Item>& items, Random& random) {
  for (size_t left = items.size(); left > 1; --left) {
    std::swap(items[left - 1], items[random.Below(left)]);
  }
}

// The loss is the cross-entropy between two ways to draw a row of a group: by its speed, and by its
// score. So a problem's own scale of times does not matter, nor whether its best has been found.
class Booster {
 public:
  Booster(const std::vector<BinnedInput>& inputs, const std::vector<float>& speeds,
          std::vector<RowGroup> groups, std::vector<float>& scores, uint64_t seed)
      : inputs_(inputs), groups_(std::move(groups)), scores_(scores), random_(seed) {
    for (uint32_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i].thresholds.empty()) varying_.push_back(i);
    }
    for (const auto& [begin, end, weight] : groups_) {
      float sum = 0;
      for (size_t i = begin; i < end; ++i) sum += targets_[i] = std::pow(speeds[i], sharpness_);
      for (size_t i = begin; i < end; ++i) targets_[i] /= sum;
    }
  }

  bool can_learn() const { return !varying_.empty() && !groups_.empty(); }

  void AddTree(BoostedTrees& trees) {
    DrawRows();
    std::ranges::fill(leaves_, 0);
    for (size_t level = 0; level < kTreeDepth; ++level) {
      const auto [input, bin] = BestSplit(size_t{1} << level);
      trees.inputs.push_back(input);
      trees.thresholds.push_back(inputs_[input].thresholds[bin]);
      Descend(inputs_[input].bins, bin);
    }
    std::array<Derivatives, kTreeLeaves> sums;
    for (const auto& [row, derivatives] : drawn_) sums[leaves_[row]] += derivatives;
    for (const Derivatives& sum : sums) trees.leaves.push_back(kLearningRate * sum.step());
    const auto values = std::span(trees.leaves).last(kTreeLeaves);
    for (size_t row = 0; row < scores_.size(); ++row) scores_[row] += values[leaves_[row]];
  }

 private:
  struct DrawnRow {
    uint32_t row;
    Derivatives derivatives;
  };

  void DrawRows() {
    Shuffle(groups_, random_);
    const auto half = std::span(groups_).first((groups_.size() + 1) / 2);
    std::ranges::stable_sort(half, std::greater(), &RowGroup::weight);
    drawn_.clear();
    std::vector<float> odds;
    for (const auto& [begin, end, weight] : half) {
      if (drawn_.size() >= kMostRowsOfTree) break;
      odds.assign(scores_.begin() + begin, scores_.begin() + end);
      const float best = std::ranges::max(odds);
      float sum = 0;
      for (float& each : odds) sum += each = std::exp(sharpness_ * (each - best));
      for (size_t row = begin; row < end; ++row) {
        const float chance = odds[row - begin] / sum, target = targets_[row];
        drawn_.push_back(
            {static_cast<uint32_t>(row),
             {weight * (target - chance) / sharpness_, weight * (target + chance) / 2}});
      }
    }
  }

  // The input, and the last of its bins that goes to the left.
  std::pair<uint32_t, uint8_t> BestSplit(size_t nodes) {
    Shuffle(varying_, random_);
    std::pair<uint32_t, uint8_t> best(varying_.front(), 0);
    float best_gain = 0;
    for (size_t i = 0; i < std::ceil(kShareOfInputs * varying_.size()); ++i) {
      const std::vector<float> gains = Gains(inputs_[varying_[i]], nodes);
      const auto most = std::ranges::max_element(gains);
      if (*most <= best_gain) continue;
      best_gain = *most;
      best = {varying_[i], most - gains.begin()};
    }
    return best;
  }

  // Of splitting every node at each of the input's thresholds.
  std::vector<float> Gains(const BinnedInput& input, size_t nodes) {
    std::vector<float> gains(input.thresholds.size());
    const size_t bins = gains.size() + 1;
    histogram_.assign(nodes * bins, {});
    for (const auto& [row, derivatives] : drawn_) {
      histogram_[leaves_[row] * bins + input.bins[row]] += derivatives;
    }
    for (size_t node = 0; node < nodes; ++node) {
      const auto up_to = std::span(histogram_).subspan(node * bins, bins);
      for (size_t bin = 1; bin < bins; ++bin) up_to[bin] += up_to[bin - 1];
      if (up_to.back().curvature == 0) continue;
      for (size_t bin = 0; bin < gains.size(); ++bin) {
        gains[bin] += up_to[bin].gain() + (up_to.back() - up_to[bin]).gain();
      }
    }
    return gains;
  }

  void Descend(std::span<const uint8_t> bins, uint8_t last_left) {
    const std::span leaves(leaves_);
    for (size_t row = 0; row < leaves.size(); ++row) {
      leaves[row] = 2 * leaves[row] + (bins[row] > last_left ? 1 : 0);
    }
  }

  const std::vector<BinnedInput>& inputs_;
  std::vector<RowGroup> groups_;
  const float sharpness_ = SharpnessFor(groups_.size());
  std::vector<float>& scores_;
  Random random_;
  std::vector<uint32_t> varying_;  // the inputs that have a threshold
  std::vector<float> targets_ = std::vector<float>(scores_.size());
  std::vector<uint8_t> leaves_ = std::vector<uint8_t>(scores_.size());  // in the growing tree
  std::vector<DrawnRow> drawn_;
  std::vector<Derivatives> histogram_;
};

// Between all of a few distinct values, or else between equal numbers of rows.
std::vector<float> ThresholdsOf(const std::vector<float>& values) {
  std::vector<float> sample;
  const size_t stride = values.size() / kRowsForThresholds + 1;
  Random random(0);
  for (size_t i = 0; i < values.size(); i += stride) {
    sample.push_back(values[std::min(i + random.Below(stride), values.size() - 1)]);
  }
  std::ranges::sort(sample);
  std::vector<float> lower;
  std::ranges::unique_copy(sample, std::back_inserter(lower));
  if (lower.size() > kMostBins) {
    lower.clear();
    for (size_t i = 1; i < kMostBins; ++i) lower.push_back(sample[i * sample.size() / kMostBins]);
    lower.erase(std::unique(lower.begin(), lower.end()), lower.end());
  }
  std::vector<float> thresholds;
  for (const float value : lower) {
    const auto next = std::ranges::upper_bound(sample, value);
    if (next != sample.end()) thresholds.push_back(std::midpoint(value, *next));
  }
  return thresholds;
}

}  // namespace

BinnedInput::BinnedInput(const std::vector<float>& values) : thresholds(ThresholdsOf(values)) {
  if (thresholds.empty()) return;
  bins.reserve(values.size());
  for (const float value : values) {
    bins.push_back(std::ranges::lower_bound(thresholds, value) - thresholds.begin());
  }
}

BoostedTrees Boost(const std::vector<BinnedInput>& inputs, const std::vector<float>& speeds,
                   std::vector<RowGroup> groups, std::vector<float>& scores, uint64_t seed,
                   const std::stop_token& stop) {
  Booster booster(inputs, speeds, std::move(groups), scores, seed);
  BoostedTrees trees;
  for (size_t i = 0; i < kTrees && booster.can_learn() && !stop.stop_requested(); ++i) {
    booster.AddTree(trees);
  }
  return trees;
}

BatchColumn ScoreBatch(const TreesView& trees, std::span<const BatchColumn> inputs) {
  BatchColumn scores = {};
  for (size_t tree = 0; tree < trees.inputs.size() / kTreeDepth; ++tree) {
    std::array<uint32_t, kBatchRows> leaves = {};
    for (size_t level = tree * kTreeDepth; level < (tree + 1) * kTreeDepth; ++level) {
      const BatchColumn& values = inputs[trees.inputs[level]];
      for (size_t row = 0; row < kBatchRows; ++row) {
        leaves[row] = 2 * leaves[row] + (values[row] > trees.thresholds[level] ? 1 : 0);
      }
    }
    for (size_t row = 0; row < kBatchRows; ++row) {
      scores[row] += trees.leaves[tree * kTreeLeaves + leaves[row]];
    }
  }
  return scores;
}

}  // namespace warptune
