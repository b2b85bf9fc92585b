#include "tuner/manifest/real_code.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.h"
#include "base/text.h"

namespace warptune {
namespace {

// For each operator that a RealFunction can hold.
const char* CppPattern(v1::Expr::Op op) {
  static const std::map<v1::Expr::Op, const char*> patterns = {
      {v1::Expr::IF, "where({0}, {1}, {2})"},
      {v1::Expr::OR, "where({0}, {0}, {1})"},
      {v1::Expr::AND, "where({0}, {1}, {0})"},
      {v1::Expr::NOT, "Real({0} == 0)"},
      {v1::Expr::LESS, "Real({0} < {1})"},
      {v1::Expr::LESS_EQUAL, "Real({0} <= {1})"},
      {v1::Expr::GREATER, "Real({0} > {1})"},
      {v1::Expr::GREATER_EQUAL, "Real({0} >= {1})"},
      {v1::Expr::EQUAL, "Real({0} == {1})"},
      {v1::Expr::NOT_EQUAL, "Real({0} != {1})"},
      {v1::Expr::ADD, "{0} + {1}"},
      {v1::Expr::SUBTRACT, "{0} - {1}"},
      {v1::Expr::MULTIPLY, "{0} * {1}"},
      {v1::Expr::DIVIDE, "{0} / {1}"},
      {v1::Expr::FLOOR_DIVIDE, "floor_divide({0}, {1})"},
      {v1::Expr::MODULO, "modulo({0}, {1})"},
      {v1::Expr::NEGATE, "-{0}"},
      {v1::Expr::PLUS, "{0}"},
      {v1::Expr::POWER, "pow({0}, {1})"},
  };
  return patterns.at(op);
}

double RealOf(const v1::Expr& constant) { return Value(constant.value()).AsFloat(); }

// Gives each distinct value a constant of its own, so that none is computed twice.
class RealEmitter {
 public:
  explicit RealEmitter(const std::vector<std::string>& variables) : variables_(variables) {}

  const std::string& statements() const { return statements_; }

  // Returns the name that holds the expression's value.
  std::string Emit(const v1::Expr& expr) {
    if (expr.op() == v1::Expr::CONSTANT) return Define(fmt::format("Real({:a})", RealOf(expr)));
    if (expr.op() == v1::Expr::NAME) {
      return fmt::format("wt_in{}",
                         std::ranges::find(variables_, expr.name()) - variables_.begin());
    }
    if (const int power = SmallPower(expr); power > 0) {
      return Define(Join(std::vector(power, Emit(expr.operands(0))), " * "));
    }
    std::vector<std::string> operands;
    for (const v1::Expr& operand : expr.operands()) operands.push_back(Emit(operand));
    if (expr.op() != v1::Expr::CALL) {
      operands.resize(3);
      return Define(
          fmt::format(fmt::runtime(CppPattern(expr.op())), operands[0], operands[1], operands[2]));
    }
    const std::string& function = expr.name();
    if (function != "min" && function != "max") {
      return Define(fmt::format("{}({})", function, Join(operands)));
    }
    std::string result = operands[0];
    for (size_t i = 1; i < operands.size(); ++i) {
      result = Define(fmt::format("{}({}, {})", function, result, operands[i]));
    }
    return result;
  }

 private:
  // The exponent of a power that is cheaper as multiplications, or 0.
  static int SmallPower(const v1::Expr& expr) {
    if (expr.op() != v1::Expr::POWER || expr.operands(1).op() != v1::Expr::CONSTANT) return 0;
    const double exponent = RealOf(expr.operands(1));
    return exponent <= 8 && exponent == std::floor(exponent) ? static_cast<int>(exponent) : 0;
  }

  std::string Define(const std::string& value) {
    const auto [entry, is_new] = names_.emplace(value, fmt::format("wt_v{}", names_.size()));
    if (is_new) statements_ += fmt::format("  const Real {} = {};\n", entry->second, value);
    return entry->second;
  }

  const std::vector<std::string>& variables_;
  std::map<std::string, std::string> names_;  // by value
  std::string statements_;
};

}  // namespace

std::string RealPrelude() { return fmt::format("#include <{}>\n", kRealHeader); }

std::string DefineReal(const std::string& name, const RealFunction& function) {
  const std::vector<std::string>& variables = function.variables();
  std::vector<std::string> parameters(variables.size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    parameters[i] = function.Uses(variables[i]) ? fmt::format("Real wt_in{}", i) : "Real";
  }
  RealEmitter emitter(variables);
  const std::string result = emitter.Emit(function.tree());
  // Calls are not qualified, so that a kernel's own Real can bring its own functions.
  const std::string functions =
      "  using wt::math::floor_divide, wt::math::modulo, wt::math::pow, wt::math::" +
      Join(RealFunctionNames(), ", wt::math::") + ";\n";
  return fmt::format("template <class Real>\nWT_INLINE Real {}({}) {{\n{}{}  return {};\n}}\n",
                     name, Join(parameters), functions, emitter.statements(), result);
}

}  // namespace warptune
