#include "expr/value.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"

namespace warptune {
namespace {

// Wide enough to hold every int64_t and every double, so mixed comparisons are exact.
long double Exactly(const Value& number) {
  return number.is_float() ? static_cast<long double>(number.AsFloat()) : number.AsInteger();
}

}  // namespace

Value::Value(double value) : data_(value) {
  if (!std::isfinite(value)) throw InvalidInput("overflow: the result is not a finite number");
}

Value::Value(const v1::Value& proto) {
  switch (proto.kind_case()) {
    case v1::Value::kBoolValue:
      data_ = proto.bool_value();
      break;
    case v1::Value::kFloatValue:
      *this = Value(proto.float_value());
      break;
    case v1::Value::kStringValue:
      data_ = proto.string_value();
      break;
    case v1::Value::kListValue:
      *this = Value(List(proto.list_value().values().begin(), proto.list_value().values().end()));
      break;
    default:
      data_ = int64_t{proto.int_value()};
  }
}

int64_t Value::AsInteger() const {
  if (const auto* integer = std::get_if<int64_t>(&data_)) return *integer;
  if (const auto* boolean = std::get_if<bool>(&data_)) return *boolean;
  const auto* real = std::get_if<double>(&data_);
  if (real == nullptr || *real != std::trunc(*real)) {
    throw InvalidInput("expected an integer, got {}", Repr());
  }
  if (*real < -0x1p63 || *real >= 0x1p63) throw InvalidInput("overflow: {} exceeds 64 bits", *real);
  return static_cast<int64_t>(*real);
}

double Value::AsFloat() const {
  if (!is_number()) throw InvalidInput("expected a number, got {}", Repr());
  return is_float() ? std::get<double>(data_) : static_cast<double>(AsInteger());
}

const std::string& Value::AsString() const {
  if (!is_string()) throw InvalidInput("expected a string, got {}", Repr());
  return std::get<std::string>(data_);
}

const Value::List& Value::AsList() const {
  if (!is_list()) throw InvalidInput("expected a list, got {}", Repr());
  return *std::get<std::shared_ptr<const List>>(data_);
}

bool Value::IsTrue() const {
  if (is_integer()) return AsInteger() != 0;
  if (is_float()) return AsFloat() != 0;
  return is_string() ? !AsString().empty() : !AsList().empty();
}

std::string Value::Repr() const {
  if (is_bool()) return IsTrue() ? "True" : "False";
  if (is_integer()) return std::to_string(AsInteger());
  if (is_string()) return "'" + AsString() + "'";
  if (is_float()) {
    const std::string digits = fmt::format("{}", AsFloat());
    return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
  }
  std::vector<std::string> items;
  for (const Value& item : AsList()) items.push_back(item.Repr());
  return "[" + Join(items) + "]";
}

std::string Value::Text() const { return is_string() ? AsString() : Repr(); }

v1::Value Value::ToProto() const {
  v1::Value proto;
  if (is_bool()) {
    proto.set_bool_value(IsTrue());
  } else if (is_integer()) {
    proto.set_int_value(AsInteger());
  } else if (is_float()) {
    proto.set_float_value(AsFloat());
  } else if (is_string()) {
    proto.set_string_value(AsString());
  } else {
    v1::ValueList& list = *proto.mutable_list_value();
    for (const Value& item : AsList()) *list.add_values() = item.ToProto();
  }
  return proto;
}

bool operator==(const Value& a, const Value& b) {
  if (a.is_integer() && b.is_integer()) return a.AsInteger() == b.AsInteger();
  if (a.is_number() && b.is_number()) return Exactly(a) == Exactly(b);
  if (a.is_string() && b.is_string()) return a.AsString() == b.AsString();
  return a.is_list() && b.is_list() && a.AsList() == b.AsList();
}

bool operator<(const Value& a, const Value& b) {
  if (a.is_integer() && b.is_integer()) return a.AsInteger() < b.AsInteger();
  if (a.is_number() && b.is_number()) return Exactly(a) < Exactly(b);
  if (a.is_string() && b.is_string()) return a.AsString() < b.AsString();
  if (!a.is_list() || !b.is_list()) {
    throw InvalidInput("cannot order {} and {}", a.Repr(), b.Repr());
  }
  const Value::List &left = a.AsList(), &right = b.AsList();
  const auto [x, y] = std::mismatch(left.begin(), left.end(), right.begin(), right.end());
  return y != right.end() && (x == left.end() || *x < *y);
}

}  // namespace warptune
