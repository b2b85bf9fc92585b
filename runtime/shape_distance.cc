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

double LogShape::Dimension::SquaredStepTo(const Dimension& wanted) const {
  const int lost = twos - wanted.twos;
  const double step =
      std::abs(log2 - wanted.log2) + std::max(lost * kCostOfLostTwo, -lost * kCostOfGainedTwo);
  return step * step;
}

double LogShape::DistanceTo(const LogShape& wanted) const {
  if (dimensions_.size() != wanted.dimensions_.size()) return INFINITY;
  double squares = 0;
  for (size_t i = 0; i < dimensions_.size(); ++i) {
    squares += dimensions_[i].SquaredStepTo(wanted.dimensions_[i]);
  }
  return std::sqrt(squares);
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
  columns_.resize(shape.dimensions_.size());
  for (size_t i = 0; i < columns_.size(); ++i) {
    Column& column = columns_[i];
    const auto [entry, added] = column.numbers.emplace(shape.dimensions_[i], column.sizes.size());
    if (added) column.sizes.push_back(entry->first);
    column.of_shape.push_back(entry->second);
  }
  ++size_;
}

std::vector<std::pair<size_t, double>> LogShapeList::Nearest(const LogShape& wanted,
                                                             size_t most) const {
  if (columns_.size() != wanted.dimensions_.size() || size_ == 0 || most == 0) return {};
  std::vector<double> squares(size_), least(std::min(most, size_)), steps;
  for (size_t axis = 0; axis < columns_.size(); ++axis) {
    const Column& column = columns_[axis];
    steps.clear();
    steps.reserve(column.sizes.size());
    for (const auto& size : column.sizes)
      steps.push_back(size.SquaredStepTo(wanted.dimensions_[axis]));
    for (size_t i = 0; i < size_; ++i) squares[i] += steps[column.of_shape[i]];
  }
  std::ranges::partial_sort_copy(squares, least);
  std::vector<std::pair<size_t, double>> nearest;
  for (size_t i = 0; i < size_; ++i) {
    if (squares[i] <= least.back()) nearest.emplace_back(i, std::sqrt(squares[i]));
  }
  return nearest;
}

}  // namespace warptune
