#include "tuner/search/constraint_filter.h"

#include <algorithm>
#include <cmath>

namespace warptune {
namespace {

constexpr double kUnsure = NAN;
constexpr int64_t kEvaluatorWork = 50;

// From 2^53 on, doubles skip integers.
double IfExact(double number) { return std::abs(number) < 0x1p53 ? number : kUnsure; }

// Clears `is_integer` if the value is a float.
double NumberOf(const v1::Expr& expr, const Scope& scope, bool& is_integer) {
  try {
    const Value value = Evaluate(expr, scope);
    if (value.is_float()) is_integer = false;
    return value.is_number() ? IfExact(value.AsFloat()) : kUnsure;
  } catch (const Error&) {
    return kUnsure;
  }
}

// Whole numbers below 2^53 never have a quotient that rounds across a whole number, and doubles
// divide several times faster than 64-bit integers.
inline double FloorQuotient(double a, double b) {
  const auto x = static_cast<int64_t>(a), y = static_cast<int64_t>(b);
  if (y == 0 || static_cast<double>(x) != a || static_cast<double>(y) != b) return kUnsure;
  const auto truncated = static_cast<int64_t>(a / b);
  const int64_t quotient = truncated - (truncated * y != x && (x < 0) != (y < 0));
  return static_cast<double>(quotient);
}

inline int64_t Bits(double whole) { return static_cast<int64_t>(whole); }

// Longer shifts lose every bit too.
inline int ShiftCount(double whole) { return static_cast<int>(std::min(whole, 64.0)); }

}  // namespace

// clang-format off
enum class ConstraintFilter::Op : uint8_t {
  kBitAnd, kBitOr, kBitXor, kInvert, kShiftLeft, kShiftRight,
  kAdd, kSubtract, kMultiply, kDivide, kFloorDivide, kModulo, kCeilDivide, kMin, kMax,
  kLess, kLessEqual, kGreater, kGreaterEqual, kEqual, kNotEqual, kNot, kAnd, kOr, kIf,
};

std::optional<ConstraintFilter::Op> ConstraintFilter::OpOf(const v1::Expr& expr) {
  switch (expr.op()) {
    case v1::Expr::BIT_AND: return Op::kBitAnd;
    case v1::Expr::BIT_OR: return Op::kBitOr;
    case v1::Expr::BIT_XOR: return Op::kBitXor;
    case v1::Expr::INVERT: return Op::kInvert;
    case v1::Expr::SHIFT_LEFT: return Op::kShiftLeft;
    case v1::Expr::SHIFT_RIGHT: return Op::kShiftRight;
    case v1::Expr::ADD: return Op::kAdd;
    case v1::Expr::SUBTRACT: return Op::kSubtract;
    case v1::Expr::MULTIPLY: return Op::kMultiply;
    case v1::Expr::DIVIDE: return Op::kDivide;
    case v1::Expr::FLOOR_DIVIDE: return Op::kFloorDivide;
    case v1::Expr::MODULO: return Op::kModulo;
    case v1::Expr::LESS: return Op::kLess;
    case v1::Expr::LESS_EQUAL: return Op::kLessEqual;
    case v1::Expr::GREATER: return Op::kGreater;
    case v1::Expr::GREATER_EQUAL: return Op::kGreaterEqual;
    case v1::Expr::EQUAL: return Op::kEqual;
    case v1::Expr::NOT_EQUAL: return Op::kNotEqual;
    case v1::Expr::NOT: return Op::kNot;
    case v1::Expr::AND: return Op::kAnd;
    case v1::Expr::OR: return Op::kOr;
    case v1::Expr::IF: return Op::kIf;
    default: break;
  }
  if (expr.op() != v1::Expr::CALL || expr.operands_size() != 2) return std::nullopt;
  if (expr.name() == "ceil_div") return Op::kCeilDivide;
  if (expr.name() == "min") return Op::kMin;
  if (expr.name() == "max") return Op::kMax;
  return std::nullopt;
}

bool ConstraintFilter::GivesInteger(Op op, Slot a, Slot b, Slot c) {
  if (op >= Op::kLess && op <= Op::kNot) return true;
  return op != Op::kDivide && a.is_integer && b.is_integer && c.is_integer;
}

inline double ConstraintFilter::Apply(Op op, double a, double b, double c) {
  // From kNot on, an operator does not always look at `b`.
  if (std::isnan(a) || (op < Op::kNot && std::isnan(b))) return kUnsure;
  switch (op) {
    case Op::kBitAnd: return IfExact(Bits(a) & Bits(b));
    case Op::kBitOr: return IfExact(Bits(a) | Bits(b));
    case Op::kBitXor: return IfExact(Bits(a) ^ Bits(b));
    case Op::kInvert: return IfExact(~Bits(a));
    case Op::kShiftLeft: return b < 0 ? kUnsure : IfExact(std::ldexp(a, ShiftCount(b)));
    case Op::kShiftRight: return b < 0 ? kUnsure : std::floor(std::ldexp(a, -ShiftCount(b)));
    case Op::kAdd: return IfExact(a + b);
    case Op::kSubtract: return IfExact(a - b);
    case Op::kMultiply: return IfExact(a * b);
    case Op::kDivide: return b == 0 ? kUnsure : IfExact(a / b);
    case Op::kFloorDivide: return FloorQuotient(a, b);
    case Op::kModulo: return a - IfExact(b * FloorQuotient(a, b));
    case Op::kCeilDivide: return -FloorQuotient(-a, b);
    case Op::kMin: return std::min(a, b);
    case Op::kMax: return std::max(a, b);
    case Op::kLess: return a < b;
    case Op::kLessEqual: return a <= b;
    case Op::kGreater: return a > b;
    case Op::kGreaterEqual: return a >= b;
    case Op::kEqual: return a == b;
    case Op::kNotEqual: return a != b;
    case Op::kNot: return a == 0;
    case Op::kAnd: return a != 0 ? b : a;
    case Op::kOr: return a != 0 ? a : b;
    case Op::kIf: return a != 0 ? b : c;
  }
  return kUnsure;
}
// clang-format on

ConstraintFilter::ConstraintFilter(const KernelSpace& space, size_t constraints)
    : space_(space), levels_(space.values().size() + 1) {
  const SpaceSpec& kernel = space.kernel();
  Scope fixed(&space.scope());
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    if (space.values()[i].size() == 1) fixed.Set(kernel.parameters[i].name, space.values()[i][0]);
  }
  for (size_t i = 0; i < std::min(constraints, kernel.constraints.size()); ++i) {
    const v1::Expr tree = Substitute(kernel.constraints[i].tree, fixed);
    const Slot slot = Compile(tree);
    levels_[slot.level].checks.push_back({slot.index, &kernel.constraints[i]});
    dependencies_.push_back(ParametersIn(tree));
  }
}

std::vector<size_t> ConstraintFilter::ParametersIn(const v1::Expr& expr) const {
  const std::set<std::string> names = FreeNames(expr);
  std::vector<size_t> parameters;
  for (size_t i = 0; i < space_.values().size(); ++i) {
    if (names.contains(space_.kernel().parameters[i].name)) parameters.push_back(i);
  }
  return parameters;
}

ConstraintFilter::Slot ConstraintFilter::NewSlot(size_t level) {
  values_.push_back(kUnsure);
  return {static_cast<uint32_t>(values_.size() - 1), level};
}

// Constraints often repeat a part, such as the size of a tile.
ConstraintFilter::Slot ConstraintFilter::Compile(const v1::Expr& expr) {
  std::string key = expr.SerializeAsString();
  if (const auto known = compiled_.find(key); known != compiled_.end()) return known->second;
  const Slot slot = CompileAfresh(expr);
  return compiled_[std::move(key)] = slot;
}

ConstraintFilter::Slot ConstraintFilter::CompileAfresh(const v1::Expr& expr) {
  const std::vector<size_t> parameters = ParametersIn(expr);
  if (parameters.empty()) {
    Slot slot = NewSlot(0);
    values_[slot.index] = NumberOf(expr, {}, slot.is_integer);
    return slot;
  }
  if (parameters.size() == 1) return Tabulate(expr, parameters.front());
  const std::optional<Op> op = OpOf(expr);
  if (!op) return NewSlot(parameters.back() + 1);
  const Slot a = Compile(expr.operands(0));
  const Slot b = expr.operands_size() > 1 ? Compile(expr.operands(1)) : a;
  const bool takes_bits = *op <= Op::kShiftRight;
  if (takes_bits && !(a.is_integer && b.is_integer)) return NewSlot(parameters.back() + 1);
  return Emit(*op, a, b, expr.operands_size() > 2 ? Compile(expr.operands(2)) : a);
}

ConstraintFilter::Slot ConstraintFilter::Tabulate(const v1::Expr& expr, size_t parameter) {
  Slot slot = NewSlot(parameter + 1);
  Table& table = levels_[slot.level].tables.emplace_back(Table{slot.index});
  Scope scope;
  for (const Value& value : space_.values()[parameter]) {
    scope.Set(space_.kernel().parameters[parameter].name, value);
    table.by_digit.push_back(NumberOf(expr, scope, slot.is_integer));
  }
  return slot;
}

ConstraintFilter::Slot ConstraintFilter::Emit(Op op, Slot a, Slot b, Slot c) {
  Slot slot = NewSlot(std::max({a.level, b.level, c.level}));
  slot.is_integer = GivesInteger(op, a, b, c);
  levels_[slot.level].instructions.push_back({op, slot.index, a.index, b.index, c.index});
  return slot;
}

ConstraintFilter::Verdict ConstraintFilter::Judge(const std::vector<uint32_t>& digits,
                                                  size_t known) {
  ++work_;
  const Level& level = levels_[known];
  double* const values = values_.data();
  for (const Table& table : level.tables) values[table.result] = table.by_digit[digits[known - 1]];
  for (const auto& [op, result, a, b, c] : level.instructions) {
    values[result] = Apply(op, values[a], values[b], values[c]);
  }

  bool unsure = false;
  for (const Check& check : level.checks) {
    if (values[check.result] == 0) return Verdict::kBroken;
    unsure |= std::isnan(values[check.result]);
  }
  return unsure ? AskEvaluator(level, digits) : Verdict::kMet;
}

[[gnu::noinline]] ConstraintFilter::Verdict ConstraintFilter::AskEvaluator(
    const Level& level, const std::vector<uint32_t>& digits) {
  Verdict verdict = Verdict::kMet;
  for (const auto& [result, constraint] : level.checks) {
    if (!std::isnan(values_[result])) continue;
    work_ += kEvaluatorWork;
    try {
      if (!Evaluate(constraint->tree, space_.Bind(digits)).IsTrue()) return Verdict::kBroken;
    } catch (const Error&) {
      verdict = Verdict::kFailsToEvaluate;
    }
  }
  return verdict;
}

}  // namespace warptune
