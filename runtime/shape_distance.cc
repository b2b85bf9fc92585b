#include "runtime/shape_distance.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

namespace warptune {
namespace {

constexpr int kMostTwos = 6;    // Few tiles are wider than 64.
constexpr int kVectorTwos = 3;  // Eight elements make a vector.
constexpr double kCostOfLostTwo = 0.2;
constexpr double kCostOfGainedTwo = 0.05;

}  // namespace

LogShape::LogShape(const Sizes& sizes) {
  for (const auto& [name, size] : std::map<std::string, int64_t>(sizes.begin(), sizes.end())) {
    const auto positive = static_cast<uint64_t>(std::max<int64_t>(size, 1));
    dimensions_.push_back({std::log2(positive), std::min(std::countr_zero(positive), kMostTwos)});
  }
}

inline double LogShape::Square(const Dimension* from, std::span<const Dimension> to) {
  double squares = 0;
  for (size_t i = 0; i < to.size(); ++i) {
    const int lost = from[i].twos - to[i].twos;
    const double step = std::abs(from[i].log2 - to[i].log2) +
                        std::max(lost * kCostOfLostTwo, -lost * kCostOfGainedTwo);
    squares += step * step;
  }
  return squares;
}

double LogShape::DistanceTo(const LogShape& wanted) const {
  if (dimensions_.size() != wanted.dimensions_.size()) return INFINITY;
  return std::sqrt(Square(dimensions_.data(), wanted.dimensions_));
}

std::vector<int> LogShape::Bucket() const {
  std::vector<int> bucket;
  bucket.reserve(dimensions_.size());
  for (const auto& [log2, twos] : dimensions_) {
    bucket.push_back(2 * static_cast<int>(std::ceil(log2)) + (twos >= kVectorTwos ? 1 : 0));
  }
  return bucket;
}

void LogShapeList::Add(const LogShape& shape) {
  dimensions_.insert(dimensions_.end(), shape.dimensions_.begin(), shape.dimensions_.end());
  ++size_;
}

std::vector<std::pair<size_t, double>> LogShapeList::Nearest(const LogShape& wanted,
                                                             size_t most) const {
  const size_t rank = wanted.dimensions_.size();
  if (dimensions_.size() != size_ * rank || size_ == 0 || most == 0) return {};
  std::vector<double> squares(size_), least(std::min(most, size_));
  for (size_t i = 0; i < size_; ++i) {
    squares[i] = LogShape::Square(dimensions_.data() + i * rank, wanted.dimensions_);
  }
  std::ranges::partial_sort_copy(squares, least);
  std::vector<std::pair<size_t, double>> nearest;
  for (size_t i = 0; i < size_; ++i) {
    if (squares[i] <= least.back()) nearest.emplace_back(i, std::sqrt(squares[i]));
  }
  return nearest;
}

}  // namespace warptune
