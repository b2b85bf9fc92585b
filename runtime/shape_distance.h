#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "warptune/v1/facts.pb.h"

namespace warptune {

// A shape in log space, made once so that thousands can be compared quickly.
class LogShape {
 public:
  using Sizes = google::protobuf::Map<std::string, int64_t>;

  explicit LogShape(const Sizes& sizes);

  // How badly what was tuned for this shape may suit `wanted`, in doublings of one dimension. Each
  // dimension counts on its own, so 16x4096 is far from 256x256; and tiles that divided this shape
  // cost more if they may not divide that. It is 0 only for the same shape, and infinite for
  // another number of dimensions.
  double DistanceTo(const LogShape& wanted) const;

  // Equal for shapes whose every dimension is in the same octave, and is a multiple of 8 in both or
  // in neither.
  std::vector<int> Bucket() const;

 private:
  friend class LogShapeList;

  struct Dimension {
    double log2;
    int twos;  // how many factors of 2 it has, as far as tiles care

    double SquaredStepTo(const Dimension& wanted) const;
    auto operator<=>(const Dimension&) const = default;
  };

  std::vector<Dimension> dimensions_;  // in the order of their names
};

// Shapes with the same dimensions, among which the nearest of thousands is found quickly.
class LogShapeList {
 public:
  void Add(const LogShape& shape);

  // The position and the distance of the `most` that are nearest, and of any that tie with the last
  // of those, in the order in which they were added.
  std::vector<std::pair<size_t, double>> Nearest(const LogShape& wanted, size_t most) const;

 private:
  // Shapes share their sizes, so each distinct size is compared once, and a scan reads little.
  struct Column {
    std::map<LogShape::Dimension, uint32_t> numbers;
    std::vector<LogShape::Dimension> sizes;  // by number
    std::vector<uint32_t> of_shape;
  };

  std::vector<Column> columns_;
  size_t size_ = 0;
};

}  // namespace warptune
