#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/random.h"

namespace warptune {

// One configuration of one kernel.
struct Point {
  uint32_t kernel = 0;           // index into the space's kernels
  std::vector<uint32_t> digits;  // for each parameter, the index of its value

  auto operator<=>(const Point&) const = default;
};

// One parameter's values. A word has no number.
using Axis = std::vector<std::optional<double>>;
using Axes = std::vector<Axis>;  // of one kernel

// All that a strategy knows of a space: numbers, and which points are legal. It sees no names.
class Domain {
 public:
  virtual ~Domain() = default;

  virtual const std::vector<Axes>& kernels() const = 0;
  virtual bool Contains(const Point& point) const = 0;

  // Up to `count` distinct points in random order: all there are, if `count` is at least size().
  virtual std::vector<Point> Sample(size_t count, Random& random) const = 0;

  // Nothing if there are too many points to list.
  virtual std::optional<size_t> size() const = 0;
};

// A domain that holds each of its points, in 16 bytes.
class ListedDomain final : public Domain {
 public:
  explicit ListedDomain(std::vector<Axes> kernels);

  // Whether points of such kernels can be held.
  static bool CanHold(const std::vector<Axes>& kernels);

  // Points have to be added in ascending order.
  void Add(uint32_t kernel, const std::vector<uint32_t>& digits);
  Point At(size_t index) const;

  const std::vector<Axes>& kernels() const override { return kernels_; }
  bool Contains(const Point& point) const override;
  std::vector<Point> Sample(size_t count, Random& random) const override;
  std::optional<size_t> size() const override { return codes_.size(); }

 private:
  using Code = __uint128_t;  // a point's position among all points, legal or not

  Code Encode(uint32_t kernel, const std::vector<uint32_t>& digits) const;

  std::vector<Axes> kernels_;
  std::vector<Code> first_codes_;  // for each kernel
  std::vector<Code> codes_;
};

// Legal points that differ from `point` in one parameter. Of a long axis, it tries the adjacent
// values and a few others.
std::vector<Point> Neighbours(const Domain& domain, const Point& point, Random& random);

// Legal points in which two parameters have each moved to an adjacent value.
std::vector<Point> DiagonalNeighbours(const Domain& domain, const Point& point);

}  // namespace warptune
