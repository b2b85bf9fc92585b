#include "runtime/real_function.h"

#include <algorithm>
#include <limits>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "expr/parser.h"
#include "expr/real_variables.h"
#include "expr/substitution.h"

namespace warptune {
namespace {

using RealOp = v1::Expr::Op;

// How tightly each form binds, loosest first.
enum Binding { kIf, kOr, kAnd, kNot, kComparison, kSum, kProduct, kSign, kPower, kAtom };

struct RealOperator {
  Binding binding;
  std::vector<Binding> operands;  // the loosest that each may be without parentheses
  const char* text;
};

const RealOperator* FindRealOperator(RealOp op) {
  static const std::map<RealOp, RealOperator> operators = {
      {v1::Expr::IF, {kIf, {kOr, kOr, kIf}, "{1} if {0} else {2}"}},
      {v1::Expr::OR, {kOr, {kOr, kAnd}, "{0} or {1}"}},
      {v1::Expr::AND, {kAnd, {kAnd, kNot}, "{0} and {1}"}},
      {v1::Expr::NOT, {kNot, {kNot}, "not {0}"}},
      {v1::Expr::LESS, {kComparison, {kSum, kSum}, "{0} < {1}"}},
      {v1::Expr::LESS_EQUAL, {kComparison, {kSum, kSum}, "{0} <= {1}"}},
      {v1::Expr::GREATER, {kComparison, {kSum, kSum}, "{0} > {1}"}},
      {v1::Expr::GREATER_EQUAL, {kComparison, {kSum, kSum}, "{0} >= {1}"}},
      {v1::Expr::EQUAL, {kComparison, {kSum, kSum}, "{0} == {1}"}},
      {v1::Expr::NOT_EQUAL, {kComparison, {kSum, kSum}, "{0} != {1}"}},
      {v1::Expr::ADD, {kSum, {kSum, kProduct}, "{0} + {1}"}},
      {v1::Expr::SUBTRACT, {kSum, {kSum, kProduct}, "{0} - {1}"}},
      {v1::Expr::MULTIPLY, {kProduct, {kProduct, kSign}, "{0} * {1}"}},
      {v1::Expr::DIVIDE, {kProduct, {kProduct, kSign}, "{0} / {1}"}},
      {v1::Expr::FLOOR_DIVIDE, {kProduct, {kProduct, kSign}, "{0} // {1}"}},
      {v1::Expr::MODULO, {kProduct, {kProduct, kSign}, "{0} % {1}"}},
      {v1::Expr::NEGATE, {kSign, {kSign}, "-{0}"}},
      {v1::Expr::PLUS, {kSign, {kSign}, "+{0}"}},
      {v1::Expr::POWER, {kPower, {kAtom, kSign}, "{0} ** {1}"}},
  };
  const auto found = operators.find(op);
  return found == operators.end() ? nullptr : &found->second;
}

double NumberOf(const v1::Expr& constant) { return Value(constant.value()).AsFloat(); }

bool IsBitOperator(RealOp op) { return op >= v1::Expr::BIT_AND && op <= v1::Expr::SHIFT_RIGHT; }

void CheckCall(const v1::Expr& call) {
  const std::string& name = call.name();
  if (std::ranges::count(RealFunctionNames(), name) == 0) {
    throw InvalidInput("unknown function '{}'; {}", name, Suggest(name, RealFunctionNames()));
  }
  const int count = call.operands_size();
  if (name == "min" || name == "max") {
    if (count < 2) throw InvalidInput("{}() takes two or more arguments", name);
  } else if (name == "where") {
    if (count != 3) throw InvalidInput("where() takes a condition and two values");
  } else if (count != 1) {
    throw InvalidInput("{}() takes one argument", name);
  }
}

void CheckReal(const v1::Expr& expr, const std::vector<std::string>& variables) {
  if (expr.op() == v1::Expr::CONSTANT) {
    const Value value(expr.value());
    if (!value.is_number()) throw InvalidInput("{} is not a number", Printable(value.Repr(), 40));
    if (value.AsFloat() > std::numeric_limits<float>::max()) {
      throw InvalidInput("overflow: {} is too large for f32", value.Repr());
    }
  } else if (expr.op() == v1::Expr::NAME) {
    if (std::ranges::count(variables, expr.name()) == 0) {
      throw InvalidInput("unknown name '{}'; {}", expr.name(), Suggest(expr.name(), variables));
    }
  } else if (expr.op() == v1::Expr::CALL) {
    CheckCall(expr);
  } else if (IsBitOperator(expr.op())) {
    throw InvalidInput(
        "a kernel computes with floats, which have no bit operators; write {}",
        expr.op() == v1::Expr::BIT_XOR ? "** for a power" : "'and', 'or' and 'not' for masks");
  } else if (FindRealOperator(expr.op()) == nullptr) {
    throw InvalidInput("a kernel computes with numbers, not with lists");
  }
  for (const v1::Expr& operand : expr.operands()) CheckReal(operand, variables);
}

// `spellings` has the variables that are printed with subscripts.
std::string PrintReal(const v1::Expr& expr, const std::map<std::string, std::string>& spellings,
                      Binding loosest = kIf) {
  if (expr.op() == v1::Expr::CONSTANT) return fmt::format("{}", NumberOf(expr));
  if (expr.op() == v1::Expr::NAME) {
    return spellings.contains(expr.name()) ? spellings.at(expr.name()) : expr.name();
  }
  const RealOperator* form = FindRealOperator(expr.op());
  std::vector<std::string> operands;
  for (const v1::Expr& operand : expr.operands()) {
    const Binding binding = form == nullptr ? kIf : form->operands[operands.size()];
    operands.push_back(PrintReal(operand, spellings, binding));
  }
  if (form == nullptr) return fmt::format("{}({})", expr.name(), Join(operands));
  operands.resize(3);
  const std::string text =
      fmt::format(fmt::runtime(form->text), operands[0], operands[1], operands[2]);
  return form->binding < loosest ? "(" + text + ")" : text;
}

}  // namespace

RealFunction::RealFunction(std::string_view text, const OptionSpec& option)
    : variables_(option.variables), axes_(option.axes), tree_(ParseExpression(text)) {
  if (!axes_.empty()) subscripts_ = TakeSubscripts(tree_, axes_);
  if (option.any_names) AdoptNames(tree_, subscripts_, variables_);
  CheckReal(tree_, variables_);
  std::map<std::string, std::string> spellings;
  for (const auto& [variable, axes] : subscripts_) {
    if (axes != axes_) spellings[variable] = Subscripted(variable, axes);
  }
  canonical_text_ = PrintReal(tree_, spellings);
  ParseExpression(canonical_text_);  // It can be longer than the text, and has the same limits.
}

RealFunction RealFunction::Chosen(const OptionSpec& option, const std::string& value) {
  return {option.presets.contains(value) ? option.presets.at(value) : value, option};
}

std::vector<std::string> RealFunction::AxesOf(const std::string& variable) const {
  if (!Uses(variable)) return {};
  return subscripts_.contains(variable) ? subscripts_.at(variable) : axes_;
}

bool RealFunction::Uses(const std::string& variable) const {
  return FreeNames(tree_).contains(variable);
}

const std::vector<std::string>& RealFunctionNames() {
  static const std::vector<std::string> names = {
      "abs", "cos",  "erf",   "exp",     "floor", "gelu", "gelu_tanh", "log",  "max",
      "min", "relu", "rsqrt", "sigmoid", "silu",  "sin",  "sqrt",      "tanh", "where"};
  return names;
}

}  // namespace warptune
