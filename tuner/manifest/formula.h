#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "expr/substitution.h"

namespace warptune {

// A place in a manifest.
struct Location {
  std::string file;
  int line = 0;
  std::string field;  // such as "kernel[0].grid[1]"

  // "file:line: field: message"
  Error Complain(const std::string& message) const;

  // Complains that "there are over `most` `things`", if there are.
  void Limit(size_t count, size_t most, std::string_view things) const;

  // Runs `action`, and blames this place for any InvalidInput.
  template <class Action>
  auto Blame(const Action& action) const {
    try {
      return action();
    } catch (const Error& error) {
      if (error.code() != Error::Code::kInvalidInput) throw;
      throw Complain(error.what());
    }
  }
};

// An expression from a manifest, with derived names expanded. Its errors name its place.
struct Formula {
  v1::Expr tree;
  std::string text;
  Location where;

  Value Evaluate(const Scope& scope) const;
  int64_t EvaluateInteger(const Scope& scope) const;
  double EvaluateFloat(const Scope& scope) const;
  bool Holds(const Scope& scope) const { return Evaluate(scope).IsTrue(); }
};

// Dimensions, options, parameters and derived names together.
inline constexpr size_t kMaxNames = 4096;

// The names that formulas may use at some place in a manifest. Copies draw on one allowance for the
// size of all that they define and parse, so none is thread-safe while another is in use.
class Vocabulary {
 public:
  // Both throw InvalidInput if the name is taken, or is no identifier.
  void Declare(const std::string& name);
  void Define(const std::string& name, v1::Expr meaning);

  void DeclareBuiltin(const std::string& name);

  // Throws InvalidInput, with the place, for bad syntax and for unknown names and functions.
  Formula Parse(const std::string& text, const Location& where) const;

 private:
  void Expand(v1::Expr& expr) const;
  void Charge(const v1::Expr& expr) const;

  std::map<std::string, std::shared_ptr<const v1::Expr>> meanings_;
  std::shared_ptr<size_t> terms_ = std::make_shared<size_t>();
};

}  // namespace warptune
