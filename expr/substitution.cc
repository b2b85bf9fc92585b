#include "expr/substitution.h"

#include <algorithm>

#include "base/error.h"

namespace warptune {
namespace {

bool IsConstant(const v1::Expr& expr) { return expr.op() == v1::Expr::CONSTANT; }

// The operand that a conditional, an `and` or an `or` comes to, if its first is known; else -1.
int DecidingOperand(const v1::Expr& expr, const v1::Expr& first) {
  const v1::Expr::Op op = expr.op();
  const bool chooses = op == v1::Expr::IF || op == v1::Expr::AND || op == v1::Expr::OR;
  if (!chooses || !IsConstant(first) || expr.operands_size() != (op == v1::Expr::IF ? 3 : 2)) {
    return -1;
  }
  const bool holds = Value(first.value()).IsTrue();
  if (op == v1::Expr::IF) return holds ? 1 : 2;
  return holds == (op == v1::Expr::AND) ? 1 : 0;
}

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

// A first lookup spends most of its time here, so no tree is copied, and none is built for a branch
// that is not taken.
v1::Expr Substitute(const v1::Expr& expr, const Scope& known) {
  const v1::Expr::Op op = expr.op();
  if (op == v1::Expr::CONSTANT) return expr;
  if (op == v1::Expr::NAME) {
    if (const Value* value = known.Find(expr.name())) return Constant(*value);
    return expr;
  }

  v1::Expr result;
  result.set_op(op);
  if (!expr.name().empty()) result.set_name(expr.name());
  for (const v1::Expr& operand : expr.operands()) {
    v1::Expr substituted = Substitute(operand, known);
    const int deciding = result.operands().empty() ? DecidingOperand(expr, substituted) : -1;
    if (deciding == 0) return substituted;
    if (deciding > 0) return Substitute(expr.operands(deciding), known);
    *result.add_operands() = std::move(substituted);
  }
  const bool closed = op == v1::Expr::FOR ? FreeNames(result).empty()
                                          : std::ranges::all_of(result.operands(), IsConstant);
  if (!closed) return result;
  try {
    return Constant(Evaluate(result, known));
  } catch (const Error&) {
    return result;
  }
}

}  // namespace warptune
