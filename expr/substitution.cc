#include "expr/substitution.h"

#include <algorithm>

#include "base/error.h"

namespace warptune {
namespace {

bool IsConstant(const v1::Expr& expr) { return expr.op() == v1::Expr::CONSTANT; }

}  // namespace

v1::Expr NameExpr(const std::string& name) {
  v1::Expr expr;
  expr.set_op(v1::Expr::NAME);
  expr.set_name(name);
  return expr;
}

std::set<std::string> FreeNames(const v1::Expr& expr) {
  std::set<std::string> names;
  if (expr.op() == v1::Expr::NAME && !IsLoopVariable(expr.name())) names.insert(expr.name());
  for (const v1::Expr& operand : expr.operands()) names.merge(FreeNames(operand));
  return names;
}

v1::Expr Substitute(const v1::Expr& expr, const Scope& known) {
  const v1::Expr::Op op = expr.op();
  if (op == v1::Expr::CONSTANT) return expr;
  if (op == v1::Expr::NAME) {
    const Value* value = known.Find(expr.name());
    return value == nullptr ? expr : Constant(*value);
  }

  v1::Expr result;
  result.set_op(op);
  result.set_name(expr.name());
  for (const v1::Expr& operand : expr.operands()) {
    *result.add_operands() = Substitute(operand, known);
  }
  const auto& operands = result.operands();
  if (operands.size() == (op == v1::Expr::IF ? 3 : 2) && IsConstant(operands[0])) {
    const bool first = Value(operands[0].value()).IsTrue();
    if (op == v1::Expr::IF) return operands[first ? 1 : 2];
    if (op == v1::Expr::AND) return operands[first ? 1 : 0];
    if (op == v1::Expr::OR) return operands[first ? 0 : 1];
  }
  const bool closed =
      op == v1::Expr::FOR ? FreeNames(result).empty() : std::ranges::all_of(operands, IsConstant);
  try {
    return closed ? Constant(Evaluate(result, known)) : result;
  } catch (const Error&) {
    return result;
  }
}

}  // namespace warptune
