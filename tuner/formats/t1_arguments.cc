#include "tuner/formats/t1_arguments.h"

#include <algorithm>

#include "base/text.h"
#include "runtime/dtype.h"
#include "tuner/formats/text_file.h"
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
std::string ChoiceOf(const JsonField& argument, std::string_view key, std::string_view choices) {
  if (argument.Text(key).empty()) return "";
  const JsonField field = argument.Require(key);
  const std::vector<std::string> names = Split(choices, " ");
  return names[field.where().Blame([&] { return FindName("value", field.Text(), names); })];
}

class T1ArgumentWriter {
 public:
  T1ArgumentWriter(const JsonField& kernel, const T1Space& space, ManifestText& manifest)
      : space_(space), manifest_(manifest) {
    for (const T1Space::Parameter& parameter : space.parameters) {
      names_.Declare(parameter.name);
      if (parameter.values.size() == 1) fixed_.Set(parameter.name, parameter.values[0]);
    }
    v1::Expr sizes;
    sizes.set_op(v1::Expr::LIST);
    for (const JsonField& size : kernel.Items("ProblemSize")) {
      *sizes.add_operands() = names_.Parse(size.Text(), size.where()).tree;
    }
    if (space.Find("ProblemSize") == nullptr) names_.Define("ProblemSize", sizes);
  }

  void Write(const JsonField& argument, size_t index) {
    argument.AllowOnly(
        "Name Type Size TypeSize FillType FillValue DataSource RandomSeed AccessType MemoryType "
        "MemType Output Description");
    const std::string name =
        IsIdentifier(argument.Text("Name")) ? argument.Text("Name") : fmt::format("arg{}", index);
    const std::string memory = ChoiceOf(argument, "MemoryType", "Scalar Vector Local Symbol");
    const bool scalar = memory == "Scalar" || (memory.empty() && !argument.Find("Size"));
    const JsonField type_field = argument.Require("Type");
    const T1Type type = ReadT1Type(Lower(type_field.Text()));
    if (type.dtype == nullptr || (scalar && type.width > 1)) {
      manifest_.Refuse(type_field,
                       fmt::format("the type '{}' is not supported", type_field.Text()));
      return;
    }
    if (memory == "Local") {
      manifest_.Refuse(argument.Require("MemoryType"),
                       "'Local' is not supported; use SharedMemory");
      return;
    }
    const int64_t bytes = type.dtype->bytes * type.width;
    if (const auto size = argument.Find("TypeSize"); size && size->Number() != bytes) {
      manifest_.Refuse(*size, fmt::format("a {} has {} bytes", type_field.Text(), bytes));
    }

    manifest_.Table("[[argument]]", argument.where());
    manifest_.Set("name", Quoted(name), argument.where());
    manifest_.Set("dtype", Quoted(type.dtype->name), type_field.where());
    if (scalar) {
      WriteScalar(argument);
    } else {
      WriteBuffer(argument, type, memory == "Symbol");
    }
    if (memory != "Symbol") result.passed.push_back(name);
  }

  T1Arguments result;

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
  Formula ParseFixed(const JsonField& field) const {
    if (field.Text().find_first_not_of("0123456789-,. ") == std::string::npos) field.Number();
    Formula formula = names_.Parse(field.Text(), field.where());
    SpreadParameters(formula.tree);
    for (const std::string& name : FreeNames(formula.tree)) {
      if (fixed_.Find(name) != nullptr) continue;
      throw field.where().Complain(
          fmt::format("all configurations share the arguments, so write max({0}) for {0}", name));
    }
    return formula;
  }

  std::string FillValue(const JsonField& field) const {
    return ToToml(field.is(JsonNode::Kind::kString) ? ParseFixed(field).Evaluate(fixed_)
                                                    : field.Literal());
  }

  void WriteScalar(const JsonField& argument) {
    if (const std::string fill = argument.Text("FillType"); !fill.empty() && fill != "Constant") {
      manifest_.Refuse(argument.Require("FillType"), fmt::format("a scalar cannot be '{}'", fill));
    }
    const JsonField value = argument.Require("FillValue");
    manifest_.Set("kind", Quoted("scalar"), argument.where());
    manifest_.Set("value", FillValue(value), value.where());
  }

  void WriteBuffer(const JsonField& argument, const T1Type& type, bool is_symbol) {
    const std::string access = ChoiceOf(argument, "AccessType", "ReadOnly WriteOnly ReadWrite");
    const auto marked = argument.Find("Output");
    const bool constant =
        is_symbol || ChoiceOf(argument, "MemType", "Constant Global") == "Constant";
    const bool output = (marked && marked->Boolean()) || (access != "ReadOnly" && !constant);
    const bool filled = argument.Find("FillType") || argument.Find("FillValue");
    // Such kernels often add to their output, or leave its border as it was filled.
    const char* kind = !output ? "in" : access == "WriteOnly" && !filled ? "out" : "inout";
    if (output) result.dtype = type.dtype->name;

    const JsonField size = argument.Require("Size");
    const int64_t count = ParseFixed(size).EvaluateInteger(fixed_);
    if (count < 1) throw size.where().Complain("must be positive");
    Value::List dims = {Value(count)};
    if (type.width > 1) dims.emplace_back(type.width);
    manifest_.Set("kind", Quoted(kind), argument.where());
    manifest_.Set("dims", ToToml(Value(dims)), size.where());
    if (constant) manifest_.Set("constant", "true", argument.where());
    if (filled) WriteInput(argument, *type.dtype);
  }

  void WriteInput(const JsonField& argument, const DType& dtype) {
    const std::string fill =
        ChoiceOf(argument, "FillType", "Constant Random Generator Script BinaryRaw BinaryHDF");
    const auto value = argument.Find("FillValue");
    const auto set_range = [&](const std::string& low, const std::string& high) {
      manifest_.Set("input",
                    fmt::format(R"({{ kind = "{}", low = {}, high = {} }})",
                                dtype.is_float() ? "uniform" : "integers", low, high),
                    value.value_or(argument).where());
    };
    if (fill == "Generator") {
      const JsonField source = argument.Require("DataSource");
      manifest_.Set("input",
                    fmt::format(R"({{ kind = "formula", value = {} }})", Quoted(source.Text())),
                    source.where());
    } else if (fill == "Random") {
      const bool scaled = value && value->Number() > 0;
      set_range("0", scaled ? FillValue(*value) : "1");
      if (const auto seed = argument.Find("RandomSeed"))
        manifest_.Note(*seed, "warptune uses its own");
    } else if (fill == "Constant" || fill.empty()) {
      set_range(value ? FillValue(*value) : "0", value ? FillValue(*value) : "0");
    } else {
      manifest_.Refuse(
          argument.Require("FillType"),
          fmt::format("'{}' is not supported; use Constant, Random or Generator", fill));
    }
  }

  const T1Space& space_;
  ManifestText& manifest_;
  Vocabulary names_;
  Scope fixed_;  // the parameters that have one value
};

}  // namespace

T1Arguments WriteT1Arguments(const JsonField& kernel, const T1Space& space,
                             ManifestText& manifest) {
  T1ArgumentWriter writer(kernel, space, manifest);
  size_t index = 0;
  for (const JsonField& argument : kernel.Require("Arguments").Items()) {
    writer.Write(argument, index++);
  }
  return writer.result;
}

}  // namespace warptune
