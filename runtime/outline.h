#pragma once

#include <map>
#include <string>
#include <vector>

#include "expr/setting.h"
#include "warptune/v1/service.pb.h"

namespace warptune {

struct OptionSpec {
  std::string name;
  Value::List values;
  Value default_value;
  bool implicit = false;  // at its default, a problem does not list it

  // Only an expression option has these. Its `values` are then the names of its presets, and a
  // problem's value is one of those or a RealFunction's canonical text.
  std::vector<std::string> variables;
  std::map<std::string, std::string> presets;
  std::vector<std::string> axes;  // the dimensions that may subscript a variable
  bool any_names = false;

  bool is_expression() const { return !variables.empty(); }

  Value ValueIn(const v1::Problem& problem) const {
    const auto listed = problem.options().find(name);
    return listed == problem.options().end() ? default_value : Value(listed->second);
  }
};

// As much of a template as it takes to read a query. A daemon has it from the manifest, and a
// client from a signature in a snapshot, so both read a query alike.
struct Outline {
  std::string name;
  std::vector<std::string> shape, dtypes;
  std::map<std::string, int64_t> shape_defaults;
  std::vector<OptionSpec> options;

  static Outline Of(const v1::Signature& signature);
};

// These take any spelling, fill in the defaults, and throw InvalidInput.

// The problem that the query asks for.
v1::Problem ResolveProblem(const Outline& outline, const v1::Query& query,
                           const v1::Device& device);

// Only its dtype and its options, at full alignment, for a query that may have no shape.
v1::Problem ResolveVariant(const Outline& outline, const v1::Query& query);

// The problem that a function's query asks for, whatever its dimensions, options and dtype.
v1::Problem FunctionProblem(const v1::Query& query, v1::CacheMode usual_cache);

// The option in which a function says how its compiler specializes it for the call's arguments.
// Each value makes a problem of its own, but unlike other options it does not stop a winner from
// being lent.
inline constexpr char kSpecialization[] = "specialization";

// What it adds to the distance of two of a function's problems if they differ in that.
double SpecializationDistance(const v1::Problem& a, const v1::Problem& b);

// The `kernel_key` of its candidates.
std::string FunctionKey(const v1::Function& function);

// Whether its caller tells the right outputs, by giving them or by judging.
bool BringsAnswers(const v1::Capture& capture);

}  // namespace warptune
