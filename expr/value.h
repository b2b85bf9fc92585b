#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "warptune/v1/plan.pb.h"

namespace warptune {

// An immutable value of the expression language, with Python's semantics. Whatever Python would
// raise is thrown as InvalidInput, and so are 64-bit overflow and floats that are not finite.
class Value {
 public:
  using List = std::vector<Value>;

  Value() : data_(int64_t{0}) {}
  explicit Value(bool value) : data_(value) {}
  explicit Value(int64_t value) : data_(value) {}
  explicit Value(double value);
  explicit Value(std::string value) : data_(std::move(value)) {}
  explicit Value(const char* value) : data_(std::string(value)) {}
  explicit Value(List values) : data_(std::make_shared<const List>(std::move(values))) {}
  explicit Value(const v1::Value& proto);

  bool is_bool() const { return std::holds_alternative<bool>(data_); }
  bool is_integer() const { return is_bool() || std::holds_alternative<int64_t>(data_); }
  bool is_float() const { return std::holds_alternative<double>(data_); }
  bool is_number() const { return is_integer() || is_float(); }
  bool is_string() const { return std::holds_alternative<std::string>(data_); }
  bool is_list() const { return std::holds_alternative<std::shared_ptr<const List>>(data_); }

  // Each throws if the value is of another type. A whole float counts as an integer.
  int64_t AsInteger() const;
  double AsFloat() const;
  const std::string& AsString() const;
  const List& AsList() const;

  bool IsTrue() const;
  std::string Repr() const;  // as Python's repr()
  std::string Text() const;  // as Python's str()
  v1::Value ToProto() const;

  friend bool operator==(const Value& a, const Value& b);
  friend bool operator<(const Value& a, const Value& b);

 private:
  std::variant<bool, int64_t, double, std::string, std::shared_ptr<const List>> data_;
};

// The most elements that one list, or one evaluation, may make.
inline constexpr int64_t kMaxListElements = 1'000'000;

// Applies an arithmetic or comparison operator, `in`, or indexing.
Value ApplyBinary(v1::Expr::Op op, const Value& a, const Value& b);

// The functions that expressions can call.
const std::vector<std::string>& FunctionNames();
Value CallFunction(const std::string& name, const Value::List& arguments);

}  // namespace warptune
