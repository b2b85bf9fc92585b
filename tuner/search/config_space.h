#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "tuner/search/kernel_space.h"
#include "warptune/v1/facts.pb.h"

namespace warptune {

// The configurations of one or more kernels. It gives a search its Domain, and translates between
// that domain's points and the candidates that facts name. Nothing is listed until it is asked for,
// so it is cheap to make. Errors in formulas are InvalidInput.
class ConfigSpace {
 public:
  explicit ConfigSpace(std::vector<KernelSpace> kernels) : kernels_(std::move(kernels)) {}

  const std::vector<KernelSpace>& kernels() const { return kernels_; }

  // Lists the points, or samples them on demand if there are over a million; the space must then
  // outlive the domain. If there are none, it throws as RequirePoints() does.
  std::shared_ptr<const Domain> ToDomain() const;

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

  void RequirePoints() const;

 private:
  std::vector<KernelSpace> kernels_;
};

// Throws InvalidInput, naming the constraint that leaves none, if no kernel has a configuration.
void RequirePoints(const std::vector<KernelSpace>& kernels);

// "kernel A=1,B=2"
std::string FormatCandidate(const v1::Candidate& candidate);

}  // namespace warptune
