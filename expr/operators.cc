#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "expr/value.h"

namespace warptune {
namespace {

using Op = v1::Expr::Op;

// Products and sums of two int64_t fit here, so overflow is one comparison afterwards.
using Wide = __int128_t;

int64_t Narrow(Wide value) {
  if (value != static_cast<int64_t>(value)) {
    throw InvalidInput("overflow: the result does not fit in 64 bits");
  }
  return static_cast<int64_t>(value);
}

int64_t IntegerPower(int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; exponent >>= 1) {
    if (exponent & 1) result = Narrow(Wide{result} * base);
    if (exponent > 1) base = Narrow(Wide{base} * base);
  }
  return result;
}

int64_t IntegerArithmetic(Op op, int64_t a, int64_t b) {
  if (op == v1::Expr::ADD) return Narrow(Wide{a} + b);
  if (op == v1::Expr::SUBTRACT) return Narrow(Wide{a} - b);
  if (op == v1::Expr::MULTIPLY) return Narrow(Wide{a} * b);
  if (op == v1::Expr::POWER) return IntegerPower(a, b);
  if (b == 0) throw InvalidInput("division by zero");
  if (b == -1) return op == v1::Expr::MODULO ? 0 : Narrow(-Wide{a});
  // C++ rounds the quotient toward zero, and Python down.
  const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
  return op == v1::Expr::MODULO ? a % b + (rounded_up ? b : 0) : a / b - rounded_up;
}

double FloatArithmetic(Op op, double a, double b) {
  if (op == v1::Expr::ADD) return a + b;
  if (op == v1::Expr::SUBTRACT) return a - b;
  if (op == v1::Expr::MULTIPLY) return a * b;
  if (op == v1::Expr::POWER) {
    if (a == 0 && b < 0) throw InvalidInput("division by zero");
    if (a < 0 && b != std::trunc(b)) throw InvalidInput("{} ** {} is not a real number", a, b);
    return std::pow(a, b);
  }
  if (b == 0) throw InvalidInput("division by zero");
  if (op == v1::Expr::DIVIDE) return a / b;

  const double remainder = std::fmod(a, b);
  const bool rounded_up = remainder != 0 && (remainder < 0) != (b < 0);
  if (op == v1::Expr::MODULO) return std::copysign(rounded_up ? remainder + b : remainder, b);
  // Whole but for rounding, whereas floor(a / b) can be off by one.
  const double quotient = (a - remainder) / b - rounded_up;
  return std::copysign(std::floor(quotient) + (quotient - std::floor(quotient) > 0.5), a / b);
}

template <class Sequence>
Value Concatenate(Sequence a, const Sequence& b) {
  a.insert(a.end(), b.begin(), b.end());
  return Value(std::move(a));
}

Value Repeat(const Value::List& list, int64_t times) {
  // Strings are copied, so their characters count as they do in a whole evaluation.
  int64_t elements = std::ssize(list);
  for (const Value& item : list) elements += item.is_string() ? std::ssize(item.AsString()) : 0;
  if (Wide{times} * elements > kMaxListElements) {
    throw InvalidInput("the list would have over {} elements", kMaxListElements);
  }
  Value::List repeated;
  for (int64_t i = 0; i < times && !list.empty(); ++i) {
    repeated.insert(repeated.end(), list.begin(), list.end());
  }
  return Value(std::move(repeated));
}

Value Arithmetic(Op op, const Value& a, const Value& b) {
  if (a.is_integer() && b.is_integer()) {
    const bool real = op == v1::Expr::DIVIDE || (op == v1::Expr::POWER && b.AsInteger() < 0);
    if (!real) return Value(IntegerArithmetic(op, a.AsInteger(), b.AsInteger()));
  }
  if (op == v1::Expr::ADD && a.is_string()) return Concatenate(a.AsString(), b.AsString());
  if (op == v1::Expr::ADD && a.is_list()) return Concatenate(a.AsList(), b.AsList());
  if (op == v1::Expr::MULTIPLY) {
    if (a.is_list() && b.is_integer()) return Repeat(a.AsList(), b.AsInteger());
    if (b.is_list() && a.is_integer()) return Repeat(b.AsList(), a.AsInteger());
  }
  return Value(FloatArithmetic(op, a.AsFloat(), b.AsFloat()));
}

// A whole float is no integer here, as in Python.
int64_t BitsOf(const Value& operand) {
  if (!operand.is_integer()) {
    throw InvalidInput("bit operators take integers, not {}", operand.Repr());
  }
  return operand.AsInteger();
}

Value Bitwise(Op op, const Value& left, const Value& right) {
  const int64_t a = BitsOf(left), b = BitsOf(right);
  if (op == v1::Expr::SHIFT_LEFT || op == v1::Expr::SHIFT_RIGHT) {
    if (b < 0) throw InvalidInput("cannot shift by {} bits", b);
    // Any longer shift overflows too, or leaves only the sign.
    const int64_t count = std::min<int64_t>(b, 64);
    return Value(Narrow(op == v1::Expr::SHIFT_LEFT ? Wide{a} << count : Wide{a} >> count));
  }
  const int64_t bits = op == v1::Expr::BIT_AND ? a & b : op == v1::Expr::BIT_OR ? a | b : a ^ b;
  return left.is_bool() && right.is_bool() ? Value(bits != 0) : Value(bits);
}

bool Contains(const Value& container, const Value& item) {
  if (container.is_string()) return container.AsString().find(item.AsString()) != std::string::npos;
  const Value::List& list = container.AsList();
  return std::find(list.begin(), list.end(), item) != list.end();
}

Value Index(const Value::List& list, const Value& index) {
  const auto size = static_cast<int64_t>(list.size());
  if (!index.is_integer() || index.AsInteger() < -size || index.AsInteger() >= size) {
    throw InvalidInput("{} is no index of a list of {}", index.Repr(), size);
  }
  return list[(index.AsInteger() + size) % size];
}

}  // namespace

Value ApplyBinary(Op op, const Value& a, const Value& b) {
  switch (op) {
    case v1::Expr::LESS:
      return Value(a < b);
    case v1::Expr::LESS_EQUAL:
      return Value(!(b < a));
    case v1::Expr::GREATER:
      return Value(b < a);
    case v1::Expr::GREATER_EQUAL:
      return Value(!(a < b));
    case v1::Expr::EQUAL:
      return Value(a == b);
    case v1::Expr::NOT_EQUAL:
      return Value(a != b);
    case v1::Expr::IN:
      return Value(Contains(b, a));
    case v1::Expr::NOT_IN:
      return Value(!Contains(b, a));
    case v1::Expr::INDEX:
      return Index(a.AsList(), b);
    case v1::Expr::ADD:
    case v1::Expr::SUBTRACT:
    case v1::Expr::MULTIPLY:
    case v1::Expr::DIVIDE:
    case v1::Expr::FLOOR_DIVIDE:
    case v1::Expr::MODULO:
    case v1::Expr::POWER:
      return Arithmetic(op, a, b);
    case v1::Expr::BIT_AND:
    case v1::Expr::BIT_OR:
    case v1::Expr::BIT_XOR:
    case v1::Expr::SHIFT_LEFT:
    case v1::Expr::SHIFT_RIGHT:
      return Bitwise(op, a, b);
    default:
      throw InvalidInput("unknown operator {}", static_cast<int>(op));
  }
}

}  // namespace warptune
