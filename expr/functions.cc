#include <algorithm>
#include <charconv>
#include <cmath>
#include <span>

#include "base/error.h"
#include "base/text.h"
#include "expr/value.h"

namespace warptune {
namespace {

using Arguments = Value::List;

// What min() and max() choose among: their arguments, or the one list that they are given.
const Value::List& Choices(const Arguments& arguments) {
  const Value::List& choices = arguments.size() == 1 ? arguments[0].AsList() : arguments;
  if (choices.empty()) throw InvalidInput("an empty list has no smallest or largest value");
  return choices;
}

Value Min(const Arguments& arguments) {
  const Value::List& choices = Choices(arguments);
  return *std::min_element(choices.begin(), choices.end());
}

Value Max(const Arguments& arguments) {
  const Value::List& choices = Choices(arguments);
  return *std::max_element(choices.begin(), choices.end());
}

Value Negated(const Value& number) {
  return number.is_float() ? Value(-number.AsFloat())
                           : ApplyBinary(v1::Expr::SUBTRACT, Value(), number);
}

Value Abs(const Arguments& arguments) {
  const Value& x = arguments[0];
  if (x.is_float()) return Value(std::abs(x.AsFloat()));
  return x.AsInteger() < 0 ? Negated(x) : Value(x.AsInteger());
}

Value CeilDiv(const Arguments& arguments) {
  return Negated(ApplyBinary(v1::Expr::FLOOR_DIVIDE, Negated(arguments[0]), arguments[1]));
}

Value Range(const Arguments& arguments) {
  for (const Value& argument : arguments) {
    if (!argument.is_integer()) throw InvalidInput("range takes integers, not {}", argument.Repr());
  }
  const int64_t start = arguments.size() > 1 ? arguments[0].AsInteger() : 0;
  const int64_t stop = arguments[arguments.size() > 1].AsInteger();
  const int64_t step = arguments.size() > 2 ? arguments[2].AsInteger() : 1;
  if (step == 0) throw InvalidInput("the step of a range cannot be 0");
  if ((__int128_t{stop} - start) / step > kMaxListElements) {
    throw InvalidInput("the range would have over {} elements", kMaxListElements);
  }
  Value::List values;
  for (__int128_t i = start; step > 0 ? i < stop : i > stop; i += step) {
    values.emplace_back(static_cast<int64_t>(i));
  }
  return Value(std::move(values));
}

Value Sum(const Arguments& arguments) {
  Value sum;
  for (const Value& item : arguments[0].AsList()) sum = ApplyBinary(v1::Expr::ADD, sum, item);
  return sum;
}

Value Length(const Arguments& arguments) {
  const Value& x = arguments[0];
  return Value(static_cast<int64_t>(x.is_string() ? x.AsString().size() : x.AsList().size()));
}

Value Truncate(const Arguments& arguments) {
  const Value& x = arguments[0];
  return Value((x.is_float() ? Value(std::trunc(x.AsFloat())) : x).AsInteger());
}

// The multiple of 10 ** `zeros` that is nearest to `x`, or the even one of two.
long double RoundToTens(long double x, int64_t zeros) {
  long double unit = 1;
  for (int64_t i = 0; i < zeros; ++i) unit *= 10;
  return std::copysign(x - std::remainder(x, unit), x);
}

// Scaling by a power of ten would itself round, and take 2.675, which is a little less, up to 2.68.
double RoundToDecimals(double x, int64_t decimals) {
  char text[1024];
  const char* end =
      std::to_chars(text, std::end(text), x, std::chars_format::fixed, static_cast<int>(decimals))
          .ptr;
  std::from_chars(text, end, x);
  return x;
}

Value Round(const Arguments& arguments) {
  constexpr int64_t kBeyondDoubles = 400;  // decimal digits, on either side of the point
  const Value& x = arguments[0];
  if (arguments.size() == 1) {
    return Value((x.is_float() ? Value(std::nearbyint(x.AsFloat())) : x).AsInteger());
  }
  if (!arguments[1].is_integer()) {
    throw InvalidInput("cannot round to {} digits", arguments[1].Repr());
  }
  const int64_t digits = std::clamp(arguments[1].AsInteger(), -kBeyondDoubles, kBeyondDoubles);
  if (x.is_float()) {
    return Value(digits >= 0 ? RoundToDecimals(x.AsFloat(), digits)
                             : static_cast<double>(RoundToTens(x.AsFloat(), -digits)));
  }
  const long double rounded = RoundToTens(x.AsInteger(), -digits);
  if (rounded < INT64_MIN || rounded > INT64_MAX) {
    throw InvalidInput("overflow: the result does not fit in 64 bits");
  }
  return Value(static_cast<int64_t>(rounded));
}

// Sorted, so that equal sets are equal lists. Numbers come first, then strings, then tuples.
Value Distinct(const Arguments& arguments) {
  const auto rank = [](const Value& x) { return x.is_list() ? 2 : x.is_string() ? 1 : 0; };
  Value::List values = arguments[0].AsList();
  std::ranges::stable_sort(values, [&](const Value& a, const Value& b) {
    return rank(a) == rank(b) ? a < b : rank(a) < rank(b);
  });
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return Value(std::move(values));
}

Value All(const Arguments& arguments) {
  return Value(std::ranges::all_of(arguments[0].AsList(), &Value::IsTrue));
}

Value Any(const Arguments& arguments) {
  return Value(std::ranges::any_of(arguments[0].AsList(), &Value::IsTrue));
}

struct Function {
  std::string_view name;
  size_t min_arguments;
  size_t max_arguments;
  Value (*call)(const Arguments&);
};

constexpr Function kFunctions[] = {
    {"ceil_div", 2, 2, CeilDiv},
    {"min", 1, SIZE_MAX, Min},
    {"max", 1, SIZE_MAX, Max},
    {"abs", 1, 1, Abs},
    {"pow", 2, 2, [](const Arguments& x) { return ApplyBinary(v1::Expr::POWER, x[0], x[1]); }},
    {"round", 1, 2, Round},
    {"range", 1, 3, Range},
    {"list", 1, 1, [](const Arguments& x) { return Value(x[0].AsList()); }},
    {"set", 1, 1, Distinct},
    {"len", 1, 1, Length},
    {"sum", 1, 1, Sum},
    {"all", 1, 1, All},
    {"any", 1, 1, Any},
    {"bool", 1, 1, [](const Arguments& x) { return Value(x[0].IsTrue()); }},
    {"int", 1, 1, Truncate},
    {"float", 1, 1, [](const Arguments& x) { return Value(x[0].AsFloat()); }},
};

}  // namespace

const std::vector<std::string>& FunctionNames() {
  static const std::vector<std::string> names = NamesOf(std::span(kFunctions));
  return names;
}

Value CallFunction(const std::string& name, const Value::List& arguments) {
  for (const Function& function : kFunctions) {
    if (function.name != name) continue;
    if (arguments.size() < function.min_arguments || arguments.size() > function.max_arguments) {
      throw InvalidInput("{} cannot take {} argument(s)", name, arguments.size());
    }
    return function.call(arguments);
  }
  throw InvalidInput("unknown function '{}'; {}", name, Suggest(name, FunctionNames()));
}

}  // namespace warptune
