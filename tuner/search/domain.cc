#include "tuner/search/domain.h"

#include <algorithm>
#include <unordered_map>

namespace warptune {
namespace {

template <class Number>
Number VolumeOf(const Axes& axes) {
  Number volume = 1;
  for (const Axis& axis : axes) volume *= axis.size();
  return volume;
}

}  // namespace

ListedDomain::ListedDomain(std::vector<Axes> kernels) : kernels_(std::move(kernels)) {
  Code next = 0;
  for (const Axes& axes : kernels_) {
    first_codes_.push_back(next);
    next += VolumeOf<Code>(axes);
  }
}

bool ListedDomain::CanHold(const std::vector<Axes>& kernels) {
  double volume = 0;
  for (const Axes& axes : kernels) volume += VolumeOf<double>(axes);
  return volume < 0x1p127;
}

ListedDomain::Code ListedDomain::Encode(uint32_t kernel,
                                        const std::vector<uint32_t>& digits) const {
  Code code = 0;
  for (size_t i = 0; i < digits.size(); ++i) code = code * kernels_[kernel][i].size() + digits[i];
  return first_codes_[kernel] + code;
}

void ListedDomain::Add(uint32_t kernel, const std::vector<uint32_t>& digits) {
  codes_.push_back(Encode(kernel, digits));
}

Point ListedDomain::At(size_t index) const {
  const auto first = std::upper_bound(first_codes_.begin(), first_codes_.end(), codes_[index]) - 1;
  Point point{static_cast<uint32_t>(first - first_codes_.begin())};
  const Axes& axes = kernels_[point.kernel];
  point.digits.resize(axes.size());
  Code code = codes_[index] - *first;
  for (size_t i = axes.size(); i-- > 0; code /= axes[i].size()) {
    point.digits[i] = static_cast<uint32_t>(code % axes[i].size());
  }
  return point;
}

bool ListedDomain::Contains(const Point& point) const {
  return std::binary_search(codes_.begin(), codes_.end(), Encode(point.kernel, point.digits));
}

std::vector<Point> ListedDomain::Sample(size_t count, Random& random) const {
  // The first steps of a Fisher-Yates shuffle, which remembers only the places that it changed.
  std::unordered_map<size_t, size_t> moved;
  const auto at = [&](size_t place) { return moved.try_emplace(place, place).first->second; };
  std::vector<Point> points;
  for (size_t i = 0; i < std::min(count, codes_.size()); ++i) {
    const size_t place = i + random.Below(codes_.size() - i);
    points.push_back(At(at(place)));
    moved[place] = at(i);
  }
  return points;
}

std::vector<Point> Neighbours(const Domain& domain, const Point& point, Random& random) {
  constexpr size_t kValuesPerAxis = 32;
  std::vector<Point> neighbours;
  Point moved = point;
  for (size_t i = 0; i < point.digits.size(); ++i) {
    const size_t size = domain.kernels()[point.kernel][i].size();
    const uint32_t home = point.digits[i];
    for (uint32_t digit = 0; digit < size; ++digit) {
      const bool adjacent = digit + 1 == home || digit == home + 1;
      if (digit == home || (!adjacent && random.Below(size) >= kValuesPerAxis)) continue;
      moved.digits[i] = digit;
      if (domain.Contains(moved)) neighbours.push_back(moved);
    }
    moved.digits[i] = home;
  }
  return neighbours;
}

std::vector<Point> DiagonalNeighbours(const Domain& domain, const Point& point) {
  std::vector<std::pair<size_t, uint32_t>> steps;  // a parameter, and its new digit
  for (size_t i = 0; i < point.digits.size(); ++i) {
    const uint32_t home = point.digits[i];
    if (home > 0) steps.emplace_back(i, home - 1);
    if (home + 1 < domain.kernels()[point.kernel][i].size()) steps.emplace_back(i, home + 1);
  }
  std::vector<Point> neighbours;
  for (const auto& [first, first_digit] : steps) {
    for (const auto& [second, second_digit] : steps) {
      if (second <= first) continue;
      Point moved = point;
      moved.digits[first] = first_digit;
      moved.digits[second] = second_digit;
      if (domain.Contains(moved)) neighbours.push_back(std::move(moved));
    }
  }
  return neighbours;
}

}  // namespace warptune
