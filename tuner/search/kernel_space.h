#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "tuner/manifest/space_spec.h"
#include "tuner/search/domain.h"

namespace warptune {

// A number of configurations.
struct Count {
  double value = 0;
  bool exact = true;  // or else estimated from a sample
};

// The configurations of one kernel that meet its constraints.
class KernelSpace {
 public:
  using Digits = std::vector<uint32_t>;

  KernelSpace(const SpaceSpec& kernel, const Scope& scope);

  const SpaceSpec& kernel() const { return *kernel_; }
  const Scope& scope() const { return *scope_; }
  const std::vector<Value::List>& values() const { return values_; }  // for each parameter

  // The number of configurations before constraints.
  double volume() const;

  // Its parent is the problem's scope.
  Scope Bind(const Digits& digits) const;

  // The first constraint that the configuration breaks, or null. A constraint that cannot be
  // evaluated is an error only if no other is broken, so one can guard another.
  const Formula* Broken(const Digits& digits, size_t constraints = SIZE_MAX) const;

  // The cheapest legal configuration among those that the parameters' defaults offer, or else the
  // first of them. `fixed` gives some parameters their digits, and the rest are chosen to suit.
  Digits DeclaredDefault(const std::map<size_t, uint32_t>& fixed = {}) const;

  // The position of `value` among the parameter's values.
  std::optional<uint32_t> DigitOf(size_t parameter, const Value& value) const;

  // Nothing unless `config` gives each parameter one of its values. It need not be legal.
  std::optional<Digits> DigitsOf(const google::protobuf::Map<std::string, v1::Value>& config) const;

  // Calls `visit` with each configuration that meets the first `constraints` of them, in order,
  // until it returns false. A constraint is tried as soon as its last parameter has a value.
  // Returns whether it got to the end; it also gives up after about a second.
  using Visitor = std::function<bool(const Digits&)>;
  bool Enumerate(const Visitor& visit, size_t constraints = SIZE_MAX) const;

  // Up to `count` legal configurations, which may repeat. It backs out of a choice that breaks a
  // constraint, so it also finds configurations that are rare.
  std::vector<Digits> Draw(size_t count, Random& random) const;

  // Parameters that no constraint links are counted apart, so most huge spaces get an exact count.
  Count CountLegal() const;

 private:
  // Those parameters' configurations that meet those constraints.
  Count CountPart(const std::vector<size_t>& parameters,
                  const std::vector<size_t>& constraints) const;

  const SpaceSpec* kernel_;
  const Scope* scope_;
  std::vector<Value::List> values_;
  std::optional<std::set<Digits>> listed_;
};

Axis AxisOf(const Value::List& values);

}  // namespace warptune
