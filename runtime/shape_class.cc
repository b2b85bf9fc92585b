#include "runtime/shape_class.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <optional>

#include "base/error.h"
#include "expr/substitution.h"

namespace warptune {
namespace {

constexpr int kTwosOfAClass = 6;

// A size up to this is not worth shrinking, and a smaller one might miss an unrolled loop.
constexpr int64_t kSmallSize = 32;

// A shape whose sizes multiply to this is large enough to fill a device, and still quick to check.
constexpr double kLargeVolume = 1 << 20;

// How far to look for a size that the wanted tiles divide, and no others.
constexpr int kSizesTried = 64;

enum class Fit { kSmaller, kEqual, kMultiple, kRagged };

Fit FitOf(int64_t size, int64_t tile) {
  if (size <= tile) return size < tile ? Fit::kSmaller : Fit::kEqual;
  return size % tile == 0 ? Fit::kMultiple : Fit::kRagged;
}

int TwosIn(int64_t size) { return std::countr_zero(static_cast<uint64_t>(size)); }

void AddTile(const v1::Value& value, std::set<int64_t>& tiles) {
  if (value.int_value() > 1) tiles.insert(value.int_value());
}

void AddConstants(const v1::Expr& expr, std::set<int64_t>& tiles) {
  AddTile(expr.value(), tiles);
  if (expr.op() == v1::Expr::SHIFT_RIGHT && expr.operands_size() == 2) {
    const int64_t bits = expr.operands(1).value().int_value();
    if (bits > 0 && bits < 63) tiles.insert(int64_t{1} << bits);
  }
  for (const v1::Expr& operand : expr.operands()) AddConstants(operand, tiles);
}

// The comparisons by which each min() and max() in `expr` chooses.
void AddChoices(const v1::Expr& expr, std::vector<v1::Expr>& conditions) {
  for (const v1::Expr& operand : expr.operands()) AddChoices(operand, conditions);
  if (expr.op() != v1::Expr::CALL || (expr.name() != "min" && expr.name() != "max")) return;
  for (int first = 0; first < expr.operands_size(); ++first) {
    for (int second = 0; second < expr.operands_size(); ++second) {
      if (first == second) continue;
      v1::Expr& less = conditions.emplace_back();
      less.set_op(v1::Expr::LESS);
      *less.add_operands() = expr.operands(first);
      *less.add_operands() = expr.operands(second);
    }
  }
}

double VolumeOf(const Shape& shape) {
  double volume = 1;
  for (const auto& [dimension, size] : shape) volume *= static_cast<double>(size);
  return volume;
}

// A kernel that takes one size for another is right on a square, and may be on one side of it.
bool KeepsOrder(const Shape& passed, const Shape& wanted) {
  return std::ranges::all_of(wanted, [&](const auto& a) {
    return std::ranges::all_of(wanted, [&](const auto& b) {
      return a.second >= b.second || passed.at(a.first) < passed.at(b.first);
    });
  });
}

// Nothing if it cannot be evaluated.
std::optional<bool> TruthAt(const v1::Expr& condition, const Shape& shape) try {
  Scope scope;
  for (const auto& [name, size] : shape) scope.Set(name, Value(size));
  return Evaluate(condition, scope).IsTrue();
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

ShapeClasses::ShapeClasses(const v1::Candidate& candidate, const v1::LaunchPlan& plan,
                           const Shape& like, std::span<const int64_t> source_tiles) {
  for (const auto& [dimension, size] : like) {
    std::set<int64_t>& tiles = tiles_[dimension];
    std::ranges::copy_if(source_tiles, std::inserter(tiles, tiles.end()),
                         [](int64_t tile) { return tile > 1; });
    for (const auto& [name, value] : candidate.config()) AddTile(value, tiles);
    for (const v1::Step& step : plan.steps()) {
      for (const v1::Expr& threads : step.block()) AddConstants(threads, tiles);
      for (const v1::Expr& blocks : step.grid()) {
        if (FreeNames(blocks).contains(dimension)) AddConstants(blocks, tiles);
      }
    }
  }
  for (const v1::Guard& guard : plan.guards()) conditions_.push_back(guard.condition());
  for (const v1::Step& step : plan.steps()) {
    if (step.has_when()) conditions_.push_back(step.when());
    for (const v1::Expr& blocks : step.grid()) AddChoices(blocks, conditions_);
  }
  std::erase_if(conditions_, [&](const v1::Expr& condition) {
    return !std::ranges::all_of(FreeNames(condition),
                                [&](const std::string& name) { return like.contains(name); });
  });
}

bool ShapeClasses::SizeCovers(const std::string& dimension, int64_t passed, int64_t wanted) const {
  const int twos = TwosIn(passed), wanted_twos = TwosIn(wanted);
  return (passed == 1) == (wanted == 1) &&
         (twos < kTwosOfAClass ? twos == wanted_twos : twos <= wanted_twos) &&
         std::ranges::all_of(tiles_.at(dimension), [&](int64_t tile) {
           return FitOf(passed, tile) == FitOf(wanted, tile);
         });
}

bool ShapeClasses::Covers(const Shape& passed, const Shape& wanted) const {
  const bool large = VolumeOf(passed) >= kLargeVolume;
  const auto size_covered = [&](const auto& size) {
    const auto theirs = passed.find(size.first);
    return theirs != passed.end() && SizeCovers(size.first, theirs->second, size.second) &&
           (large || size.second / 2 < theirs->second);
  };
  const auto agreed = [&](const v1::Expr& condition) {
    return TruthAt(condition, passed) == TruthAt(condition, wanted);
  };
  return std::ranges::all_of(wanted, size_covered) && KeepsOrder(passed, wanted) &&
         std::ranges::all_of(conditions_, agreed);
}

// The first size beyond `above` that covers `size`, or else that itself.
int64_t ShapeClasses::SmallestSize(const std::string& dimension, int64_t size,
                                   int64_t above) const {
  int64_t unit = int64_t{1} << std::min(TwosIn(size), kTwosOfAClass);
  for (const int64_t tile : tiles_.at(dimension)) {
    if (size % tile == 0) unit = std::lcm(unit, tile);
    if (tile <= size) above = std::max(above, 2 * std::min(tile, size / 2));
  }
  // Odd multiples have the fewest factors of two, and so cover the most.
  int64_t count = (above / unit + 1) | 1;
  for (int tried = 0; tried < kSizesTried && count < size / unit; ++tried, count += 2) {
    if (SizeCovers(dimension, count * unit, size)) return count * unit;
  }
  return size;
}

Shape ShapeClasses::Smallest(const Shape& shape, const Legal& legal) const {
  if (VolumeOf(shape) < 2 * kLargeVolume) return shape;
  const auto will_do = [&](const Shape& other) {
    return VolumeOf(other) >= kLargeVolume && Covers(other, shape) && legal(other);
  };
  Shape small = shape;
  for (int halvings = std::ilogb(VolumeOf(shape) / kLargeVolume); halvings > 0; --halvings) {
    Shape scaled = shape;
    for (auto& [dimension, size] : scaled) {
      size = SmallestSize(dimension, size, std::max(kSmallSize, size >> std::min(halvings, 62)));
    }
    if (!will_do(scaled)) continue;
    small = scaled;
    break;
  }

  // A size that has a lower bound, or depends on another, may have held back the rest.
  for (auto& [dimension, size] : small) {
    const int64_t whole = size;
    for (int64_t above = kSmallSize; above < whole / 2; above *= 2) {
      size = SmallestSize(dimension, whole, above);
      if (will_do(small)) break;
      size = whole;
    }
  }
  return small;
}

// A size next to this one with just so many factors of two, and as few tiles dividing it as can be.
int64_t ShapeClasses::RaggedSize(const std::string& dimension, int64_t size, int twos) const {
  const int64_t unit = int64_t{1} << twos;
  if (size == 1 || size < unit) return size;
  int64_t count = (size / unit) | 1;
  const auto divides = [&](int64_t tile) { return count * unit % tile == 0 && unit % tile != 0; };
  for (int tried = 0; tried < kSizesTried; ++tried, count += 2) {
    if (std::ranges::none_of(tiles_.at(dimension), divides)) break;
  }
  return count * unit;
}

std::vector<Shape> ShapeClasses::Ragged(const Shape& shape, const Legal& legal, size_t most) const {
  std::vector<Shape> found;
  const auto consider = [&](const Shape& next) {
    const auto covers = [&](const Shape& other) { return Covers(other, next); };
    if (found.size() == most || covers(shape) || std::ranges::any_of(found, covers)) return;
    if (legal(next)) found.push_back(Smallest(next, legal));
  };
  const auto consider_with = [&](const std::string& dimension, int64_t size) {
    Shape next = shape;
    next[dimension] = size;
    consider(next);
  };
  Shape odd = shape;
  for (auto& [dimension, size] : odd) size = RaggedSize(dimension, size, 0);
  consider(odd);
  for (int twos = 0; twos <= kTwosOfAClass; ++twos) {
    for (const auto& [dimension, size] : shape) {
      consider_with(dimension, RaggedSize(dimension, size, twos));
    }
  }
  for (const auto& [dimension, size] : shape) consider_with(dimension, 1);
  return found;
}

void ListPasses(const ShapeClasses& classes, const std::set<Shape>& passed,
                v1::Evidence& evidence) {
  std::vector<const Shape*> listed;
  for (const Shape& shape : passed) {
    const auto covers = [&](const Shape* other) { return classes.Covers(*other, shape); };
    if (std::ranges::any_of(listed, covers)) continue;
    listed.push_back(&shape);
    v1::Evidence::Shape& stored = *evidence.add_passed();
    for (const auto& [dimension, size] : shape) stored.add_sizes(size);
  }
}

v1::Evidence::Kind EvidenceAt(const v1::LookupResponse& answer, const v1::LaunchPlan& plan,
                              const Shape& wanted) {
  const v1::Evidence& evidence = answer.evidence();
  if (answer.match() == v1::LookupResponse::REFERENCE) return v1::Evidence::REFERENCE;
  if (evidence.kind() == v1::Evidence::PROBLEM && ShapeOf(answer.context().problem()) == wanted) {
    return v1::Evidence::PROBLEM;
  }
  if (evidence.vouched()) return v1::Evidence::VOUCHED;
  const std::span tiles(evidence.source_tiles().data(), evidence.source_tiles_size());
  const ShapeClasses classes(answer.candidate(), plan, wanted, tiles);
  for (const v1::Evidence::Shape& stored : evidence.passed()) {
    if (std::cmp_not_equal(stored.sizes_size(), wanted.size())) continue;
    Shape passed = wanted;
    for (int index = 0; auto& [dimension, size] : passed) size = stored.sizes(index++);
    if (classes.Covers(passed, wanted)) return v1::Evidence::CLASS;
  }
  return v1::Evidence::NONE;
}

}  // namespace warptune
