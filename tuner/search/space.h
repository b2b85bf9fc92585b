#pragma once

#include <compare>
#include <functional>
#include <optional>
#include <vector>

#include "base/random.h"
#include "tuner/manifest/problem.h"

namespace warptune {

// One configuration of one kernel in a Space.
struct Point {
  uint32_t kernel = 0;           // index into Space::kernels()
  std::vector<uint32_t> digits;  // for each parameter, the index of its value

  auto operator<=>(const Point&) const = default;
};

// The configurations of one kernel that meet its constraints.
class KernelSpace {
 public:
  KernelSpace(const Kernel& kernel, const Scope& scope);

  const Kernel& kernel() const { return *kernel_; }
  const std::vector<Value::List>& values() const { return values_; }  // for each parameter

  // The number of configurations before constraints.
  double volume() const;

  // Its parent is the problem's scope.
  Scope Bind(const std::vector<uint32_t>& digits) const;

  // The first constraint that the configuration breaks, or null. A constraint that cannot be
  // evaluated is an error only if no other is broken, so one can guard another.
  const Formula* Broken(const std::vector<uint32_t>& digits) const;

  // What the manifest's `default` says, legal or not.
  std::vector<uint32_t> DeclaredDefault() const;

  // Calls `visit` with each configuration that meets the first `constraints` of them, in order,
  // until it returns false. A constraint is tried as soon as its last parameter has a value.
  // Returns whether it got to the end; it also gives up after `max_steps`.
  using Visitor = std::function<bool(const std::vector<uint32_t>&)>;
  bool Enumerate(const Visitor& visit, size_t constraints = SIZE_MAX,
                 int64_t max_steps = 20'000'000) const;

 private:
  const Kernel* kernel_;
  const Scope* scope_;
  std::vector<Value::List> values_;
};

// The configurations of all the kernels that can take a problem, which must outlive it. Nothing is
// listed until it is asked for, so it is cheap to make. Errors in formulas are InvalidInput.
class Space {
 public:
  explicit Space(const Problem& problem);

  const Problem& problem() const { return *problem_; }
  const std::vector<KernelSpace>& kernels() const { return kernels_; }

  // Every point, or nothing if there are too many. If there are none, it throws InvalidInput and
  // names the constraint that leaves none.
  std::optional<std::vector<Point>> List() const;

  // Up to `count` distinct points, drawn at random without listing the space.
  std::vector<Point> Sample(size_t count, Random& random) const;

  // What a lookup that misses gets: the first kernel's default that is legal and `usable`, or else
  // the first such point. Only kernels whose `default_when` holds count.
  std::optional<Point> Default(const std::function<bool(const Point&)>& usable = {}) const;

  // The legal default of each kernel.
  std::vector<Point> KernelDefaults() const;

  // Nothing if the kernel has changed since, or the configuration is not legal here.
  std::optional<Point> Find(const v1::Candidate& candidate) const;

  v1::Candidate ToCandidate(const Point& point) const;

  // Throws InvalidInput, naming the constraint that empties the space, if it is empty.
  void RequirePoints() const;

 private:
  const Problem* problem_;
  std::vector<KernelSpace> kernels_;
};

// "kernel A=1,B=2"
std::string FormatCandidate(const v1::Candidate& candidate);

}  // namespace warptune
