#include "expr/expression.h"

#include "base/error.h"

namespace warptune {
namespace {

class Evaluator {
 public:
  Value Visit(const v1::Expr& expr, const Scope& scope) {
    if (++steps_ > kMaxSteps) throw InvalidInput("the expression takes over {} steps", kMaxSteps);
    const auto operand = [&](int index) { return Visit(Operand(expr, index), scope); };
    switch (expr.op()) {
      case v1::Expr::CONSTANT:
        return Charge(Value(expr.value()));
      case v1::Expr::NAME:
        if (const Value* value = scope.Find(expr.name())) return Charge(*value);
        throw InvalidInput("'{}' has no value here", expr.name());
      case v1::Expr::NEGATE:
        return Signed(operand(0), -1);
      case v1::Expr::PLUS:
        return Signed(operand(0), 1);
      case v1::Expr::INVERT:
        return ApplyBinary(v1::Expr::BIT_XOR, operand(0), Value(int64_t{-1}));
      case v1::Expr::NOT:
        return Value(!operand(0).IsTrue());
      case v1::Expr::AND:
      case v1::Expr::OR: {
        const Value left = operand(0);
        return left.IsTrue() == (expr.op() == v1::Expr::OR) ? left : operand(1);
      }
      case v1::Expr::IF:
        return operand(operand(0).IsTrue() ? 1 : 2);
      case v1::Expr::LIST:
        return Charge(Value(VisitAll(expr, scope)));
      case v1::Expr::CALL:
        return Charge(CallFunction(expr.name(), VisitAll(expr, scope)));
      case v1::Expr::FOR:
        return Comprehend(expr, scope);
      default: {
        const Value left = operand(0);
        return Charge(ApplyBinary(expr.op(), left, operand(1)));
      }
    }
  }

 private:
  static constexpr int64_t kMaxSteps = 10'000'000;

  static const v1::Expr& Operand(const v1::Expr& expr, int index) {
    if (index >= expr.operands_size()) throw InvalidInput("an expression lacks an operand");
    return expr.operands(index);
  }

  static Value Signed(const Value& number, int64_t sign) {
    if (!number.is_number()) throw InvalidInput("expected a number, got {}", number.Repr());
    return ApplyBinary(v1::Expr::MULTIPLY, number, Value(sign));
  }

  Value::List VisitAll(const v1::Expr& expr, const Scope& scope) {
    Value::List values;
    values.reserve(expr.operands_size());
    for (const v1::Expr& operand : expr.operands()) values.push_back(Visit(operand, scope));
    return values;
  }

  Value Comprehend(const v1::Expr& expr, const Scope& scope) {
    const Value source = Visit(Operand(expr, 0), scope);
    Scope inner(&scope);
    Value::List joined;
    for (const Value& item : source.AsList()) {
      inner.Set(expr.name(), item);
      const Value part = Visit(Operand(expr, 1), inner);
      joined.insert(joined.end(), part.AsList().begin(), part.AsList().end());
    }
    return Value(std::move(joined));
  }

  // Bounds the time and memory of one evaluation, which only sequences can make large. Lists share
  // their items, but whoever prints or compares one walks them all, so nested ones count in full.
  Value Charge(Value value) {
    if (!value.is_number()) Count(value);
    return value;
  }

  void Count(const Value& value) {
    if (value.is_string()) elements_ += std::ssize(value.AsString());
    if (++elements_ > kMaxListElements) {
      throw InvalidInput("the expression handles over {} list elements", kMaxListElements);
    }
    if (!value.is_list()) return;
    for (const Value& item : value.AsList()) Count(item);
  }

  int64_t elements_ = 0;
  int64_t steps_ = 0;
};

}  // namespace

void Scope::Set(const std::string& name, Value value) {
  for (auto& [known, slot] : entries_) {
    if (known == name) {
      slot = std::move(value);
      return;
    }
  }
  entries_.emplace_back(name, std::move(value));
}

const Value* Scope::Find(const std::string& name) const {
  for (const auto& [known, value] : entries_) {
    if (known == name) return &value;
  }
  return parent_ == nullptr ? nullptr : parent_->Find(name);
}

Value Evaluate(const v1::Expr& expr, const Scope& scope) { return Evaluator().Visit(expr, scope); }

v1::Expr Constant(const Value& value) {
  v1::Expr expr;
  *expr.mutable_value() = value.ToProto();
  return expr;
}

}  // namespace warptune
