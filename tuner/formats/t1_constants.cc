#include "tuner/formats/t1_constants.h"

#include <algorithm>

namespace warptune {

T1Constants::T1Constants(const Field& kernel, const T1Space& space, Translation& translation)
    : space_(space) {
  for (const T1Space::Parameter& parameter : space.parameters) {
    names_.Declare(parameter.name);
    if (parameter.values.size() == 1) fixed_.Set(parameter.name, parameter.values[0]);
  }
  translation.Attempt([&] {
    v1::Expr sizes;
    sizes.set_op(v1::Expr::LIST);
    for (const Field& size : kernel.Items("ProblemSize")) {
      *sizes.add_operands() = names_.Parse(size.Text(), size.where()).tree;
    }
    if (space.Find("ProblemSize") == nullptr) names_.Define("ProblemSize", sizes);
  });
}

Value T1Constants::Number(const Field& field) const {
  if (!field.is_string()) return field.TextAsValue();
  const Formula formula = Parse(field);
  if (const auto varied = VariedIn(formula); !varied.empty()) {
    throw field.where().Complain(fmt::format(
        "all configurations share the arguments, so write max({0}) for {0}", varied[0]->name));
  }
  return formula.Evaluate(fixed_);
}

int64_t T1Constants::Size(const Field& field, bool may_vary) const {
  const Formula formula = Parse(field);
  const auto varied = VariedIn(formula);
  if (!varied.empty() && !may_vary) {
    throw field.where().Complain(
        fmt::format("all configurations share the arguments, so write max({0}) for {0}; if {0} "
                    "changes the output, add --unverified to tune without comparing outputs",
                    varied[0]->name));
  }
  const int64_t size = varied.empty() ? formula.EvaluateInteger(fixed_) : Largest(formula);
  if (size < 1) throw field.where().Complain("must be positive");
  return size;
}

Formula T1Constants::Parse(const Field& field) const {
  if (field.Text().find_first_not_of("0123456789-,. ") == std::string::npos) field.TextAsNumber();
  Formula formula = names_.Parse(field.Text(), field.where());
  SpreadParameters(formula.tree);
  return formula;
}

// Makes max(p) and min(p) range over the values of the parameter p.
void T1Constants::SpreadParameters(v1::Expr& expr) const {
  if (expr.op() == v1::Expr::CALL && (expr.name() == "max" || expr.name() == "min") &&
      expr.operands_size() == 1 && expr.operands(0).op() == v1::Expr::NAME) {
    if (const auto* parameter = space_.Find(expr.operands(0).name())) {
      *expr.mutable_operands(0) = Constant(Value(parameter->values));
    }
  }
  for (v1::Expr& operand : *expr.mutable_operands()) SpreadParameters(operand);
}

std::vector<const T1Space::Parameter*> T1Constants::VariedIn(const Formula& formula) const {
  std::vector<const T1Space::Parameter*> varied;
  for (const std::string& name : FreeNames(formula.tree)) {
    if (fixed_.Find(name) == nullptr) varied.push_back(space_.Find(name));
  }
  return varied;
}

// Values for which the size cannot be evaluated are left to the conditions to rule out.
int64_t T1Constants::Largest(const Formula& size) const {
  constexpr size_t kMostCombinations = 100'000;
  const auto varied = VariedIn(size);
  size_t combinations = 1;
  for (const T1Space::Parameter* parameter : varied) {
    combinations *= parameter->values.size();
    size.where.Limit(combinations, kMostCombinations, "combinations of its parameters");
  }
  std::optional<int64_t> largest;
  Scope scope(&fixed_);
  for (size_t index = 0; index < combinations; ++index) {
    for (size_t rest = index; const T1Space::Parameter* parameter : varied) {
      scope.Set(parameter->name, parameter->values[rest % parameter->values.size()]);
      rest /= parameter->values.size();
    }
    try {
      largest = std::max(size.EvaluateInteger(scope), largest.value_or(0));
    } catch (const Error&) {
      if (!largest && index + 1 == combinations) throw;
    }
  }
  return largest.value_or(0);
}

}  // namespace warptune
