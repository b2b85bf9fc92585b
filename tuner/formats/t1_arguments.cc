#include "tuner/formats/t1_arguments.h"

#include <algorithm>

#include "base/text.h"
#include "runtime/dtype.h"
#include "tuner/manifest/problem.h"

namespace warptune {
namespace {

struct T1Type {
  const DType* dtype;  // null if there is none for it
  int64_t width = 1;   // 4 for float4
};

T1Type ReadT1Type(const std::string& name) {
  if (const DType* dtype = FindDType(name == "bool" ? "u8" : name)) return {dtype};
  for (const std::string_view element : {"half", "float", "double"}) {
    const auto width = name.starts_with(element) ? ParseInteger(name.substr(element.size())) : 0;
    if (width > 1 && width <= 16) return {FindDType(element), *width};
  }
  return {nullptr};
}

// Which of `choices` the argument's `key` is; empty if it is absent.
std::string ChoiceOf(const Field& argument, std::string_view key, std::string_view choices) {
  if (argument.Text(key).empty()) return "";
  const Field field = argument.Require(key);
  const std::vector<std::string> names = Split(choices, " ");
  return names[field.where().Blame([&] { return FindName("value", field.Text(), names); })];
}

class T1ArgumentWriter {
 public:
  T1ArgumentWriter(const Field& kernel, const T1Space& space, Translation& translation)
      : space_(space), translation_(translation) {
    for (const T1Space::Parameter& parameter : space.parameters) {
      names_.Declare(parameter.name);
      if (parameter.values.size() == 1) fixed_.Set(parameter.name, parameter.values[0]);
    }
    v1::Expr sizes;
    sizes.set_op(v1::Expr::LIST);
    for (const Field& size : kernel.Items("ProblemSize")) {
      translation.Attempt(
          [&] { *sizes.add_operands() = names_.Parse(size.Text(), size.where()).tree; });
    }
    if (space.Find("ProblemSize") == nullptr) names_.Define("ProblemSize", sizes);
  }

  void Write(const Field& argument, size_t index) {
    translation_.RefuseUnknownKeys(argument,
                                   "Name Type Size TypeSize FillType FillValue DataSource "
                                   "RandomSeed AccessType MemoryType MemType Output Description");
    const std::string name =
        IsIdentifier(argument.Text("Name")) ? argument.Text("Name") : fmt::format("arg{}", index);
    const std::string memory = ChoiceOf(argument, "MemoryType", "Scalar Vector Local Symbol");
    const bool scalar = memory == "Scalar" || (memory.empty() && !argument.Find("Size"));
    const Field type_field = argument.Require("Type");
    const T1Type type = ReadT1Type(Lower(type_field.Text()));
    if (type.dtype == nullptr || (scalar && type.width > 1)) {
      translation_.Refuse(type_field,
                          fmt::format("the type '{}' is not supported", type_field.Text()));
      return;
    }
    if (memory == "Local") {
      translation_.Refuse(argument.Require("MemoryType"),
                          "'Local' is not supported; use SharedMemory");
      return;
    }
    const int64_t bytes = type.dtype->bytes * type.width;
    if (const auto size = argument.Find("TypeSize"); size && size->TextAsNumber() != bytes) {
      translation_.Note(*size,
                        fmt::format("is not used; '{}' has {} bytes", type_field.Text(), bytes));
    }

    DocumentNode table(DocumentNode::Kind::kTable);
    table.Add("name", name);
    table.Add("dtype", std::string(type.dtype->name), type_field.where());
    if (scalar) {
      WriteScalar(argument, table);
    } else {
      WriteBuffer(argument, type, memory == "Symbol", table);
    }
    tables.Add("", std::move(table), argument.where());
    if (memory != "Symbol") passed.push_back(name);
  }

  DocumentNode tables{DocumentNode::Kind::kArray};
  std::vector<std::string> passed;
  std::string output_dtype = "f32";

 private:
  // Makes max(p) and min(p) range over the values of the parameter p.
  void SpreadParameters(v1::Expr& expr) const {
    if (expr.op() == v1::Expr::CALL && (expr.name() == "max" || expr.name() == "min") &&
        expr.operands_size() == 1 && expr.operands(0).op() == v1::Expr::NAME) {
      if (const auto* parameter = space_.Find(expr.operands(0).name())) {
        *expr.mutable_operands(0) = Constant(Value(parameter->values));
      }
    }
    for (v1::Expr& operand : *expr.mutable_operands()) SpreadParameters(operand);
  }

  // The value of an expression that is the same for every configuration.
  Formula ParseFixed(const Field& field) const {
    if (field.Text().find_first_not_of("0123456789-,. ") == std::string::npos) field.TextAsNumber();
    Formula formula = names_.Parse(field.Text(), field.where());
    SpreadParameters(formula.tree);
    for (const std::string& name : FreeNames(formula.tree)) {
      if (fixed_.Find(name) != nullptr) continue;
      throw field.where().Complain(
          fmt::format("all configurations share the arguments, so write max({0}) for {0}", name));
    }
    return formula;
  }

  Value FillValue(const Field& field) const {
    return field.is_string() ? ParseFixed(field).Evaluate(fixed_) : field.TextAsValue();
  }

  void WriteScalar(const Field& argument, DocumentNode& table) {
    if (const std::string fill = argument.Text("FillType"); !fill.empty() && fill != "Constant") {
      translation_.Refuse(argument.Require("FillType"),
                          fmt::format("a scalar cannot be '{}'", fill));
    }
    const auto value = argument.Find("FillValue");
    if (!value) translation_.Note(argument, "has no FillValue, so it is 0");
    table.Add("kind", "scalar");
    table.Add("value", value ? FillValue(*value) : Value(), value.value_or(argument).where());
  }

  void WriteBuffer(const Field& argument, const T1Type& type, bool is_symbol, DocumentNode& table) {
    const std::string access = ChoiceOf(argument, "AccessType", "ReadOnly WriteOnly ReadWrite");
    const auto marked = argument.Find("Output");
    const bool constant =
        is_symbol || ChoiceOf(argument, "MemType", "Constant Global") == "Constant";
    const bool output = (marked && marked->TextAsBoolean()) || (access != "ReadOnly" && !constant);
    const bool filled = argument.Find("FillType") || argument.Find("FillValue");
    // Such kernels often add to their output, or leave its border as it was filled.
    const char* kind = !output ? "in" : access == "WriteOnly" && !filled ? "out" : "inout";
    if (output) output_dtype = type.dtype->name;

    const bool single = is_symbol && !argument.Find("Size");
    const Field size = single ? argument : argument.Require("Size");
    const int64_t count = single ? 1 : ParseFixed(size).EvaluateInteger(fixed_);
    if (count < 1) throw size.where().Complain("must be positive");
    Value::List dims = {Value(count)};
    if (type.width > 1) dims.emplace_back(type.width);
    table.Add("kind", kind);
    table.Add("dims", Value(dims), size.where());
    if (constant) table.Add("constant", Value(true));
    if (filled) translation_.Attempt([&] { WriteInput(argument, *type.dtype, table); });
  }

  void WriteInput(const Field& argument, const DType& dtype, DocumentNode& table) {
    const std::string fill =
        ChoiceOf(argument, "FillType", "Constant Random Generator Script BinaryRaw BinaryHDF");
    const auto value = argument.Find("FillValue");
    DocumentNode input(DocumentNode::Kind::kTable);
    Location where = value.value_or(argument).where();
    const auto set_range = [&](const Value& low, const Value& high) {
      input.Add("kind", dtype.is_float() ? "uniform" : "integers");
      input.Add("low", low);
      input.Add("high", high);
    };
    if (fill == "Generator") {
      const Field source = argument.Require("DataSource");
      input.Add("kind", "formula");
      input.Add("value", source.Text());
      where = source.where();
    } else if (fill == "Random") {
      const bool scaled = value && value->TextAsNumber() > 0;
      set_range(Value(), scaled ? FillValue(*value) : Value(int64_t{1}));
      if (const auto seed = argument.Find("RandomSeed"))
        translation_.Note(*seed, "warptune uses its own");
    } else if (fill == "Constant" || fill.empty()) {
      const Value constant = value ? FillValue(*value) : Value();
      set_range(constant, constant);
    } else {
      translation_.Refuse(
          argument.Require("FillType"),
          fmt::format("'{}' is not supported; use Constant, Random or Generator", fill));
      return;
    }
    table.Add("input", std::move(input), where);
  }

  const T1Space& space_;
  Translation& translation_;
  Vocabulary names_;
  Scope fixed_;  // the parameters that have one value
};

}  // namespace

std::vector<std::string> AddT1Arguments(const Field& kernel, const T1Space& space,
                                        Translation& translation) {
  T1ArgumentWriter writer(kernel, space, translation);
  for (size_t index = 0; const Field& argument : kernel.Items("Arguments")) {
    translation.Attempt([&] { writer.Write(argument, index++); });
  }
  translation.manifest.Add("dtypes", std::vector{writer.output_dtype});
  translation.manifest.Add("argument", std::move(writer.tables),
                           kernel.Find("Arguments").value_or(kernel).where());
  return std::move(writer.passed);
}

}  // namespace warptune
