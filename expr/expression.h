#pragma once

#include <string>
#include <utility>
#include <vector>

#include "expr/value.h"

namespace warptune {

// Values by name. A scope also sees its parent's, which must outlive it.
class Scope {
 public:
  Scope() = default;
  explicit Scope(const Scope* parent) : parent_(parent) {}

  void Set(const std::string& name, Value value);

  // Null if the name is not set.
  const Value* Find(const std::string& name) const;

  // Its own, in the order in which they were first set.
  const std::vector<std::pair<std::string, Value>>& entries() const { return entries_; }

 private:
  const Scope* parent_ = nullptr;
  std::vector<std::pair<std::string, Value>> entries_;
};

// Throws InvalidInput for an unknown name, a wrong type, division by zero or overflow.
Value Evaluate(const v1::Expr& expr, const Scope& scope);

v1::Expr Constant(const Value& value);

}  // namespace warptune
