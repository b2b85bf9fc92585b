#include "tuner/manifest/read_argument.h"

#include <algorithm>
#include <span>

#include "base/text.h"
#include "runtime/dtype.h"

namespace warptune {
namespace {

struct ArgumentForm {
  std::string_view name;
  v1::Argument::Kind kind;
  std::string_view keys;  // besides name, kind and when
};

constexpr ArgumentForm kStructForm = {"struct", v1::Argument::STRUCT,
                                      "members offsets bytes align"};

constexpr ArgumentForm kTemplateForms[] = {
    {"in", v1::Argument::IN, "dtype type dims strides input constant unchanging"},
    {"out", v1::Argument::OUT, "dtype type dims strides answer tolerance may_be_constant zeroed"},
    {"inout", v1::Argument::INOUT,
     "dtype type dims strides input answer tolerance may_be_constant"},
    {"scalar", v1::Argument::SCALAR, "dtype type value example default"},
    kStructForm,
};

constexpr ArgumentForm kKernelForms[] = {
    {"workspace", v1::Argument::WORKSPACE, "dtype type dims zeroed prepared"},
    {"scalar", v1::Argument::SCALAR, "dtype type value"},
    {"tensor_map", v1::Argument::TENSOR_MAP, "of box swizzle"},
    kStructForm,
};

v1::Argument::Kind ReadKind(const Field& table, std::span<const ArgumentForm> forms) {
  const auto keys_of = [](std::span<const ArgumentForm> some) {
    std::string keys = "name kind when";
    for (const ArgumentForm& form : some) keys.append(" ").append(form.keys);
    return Split(keys, " ");
  };
  if (!table.Find("kind")) table.AllowOnly(keys_of(forms));  // it may be misspelt
  const size_t index = table.Require("kind").Choice(NamesOf(forms));
  table.AllowOnly(keys_of(forms.subspan(index, 1)));
  return forms[index].kind;
}

struct GeneratorForm {
  std::string_view name;
  std::string_view keys;  // besides those that all take
};

// In the order of Generator::Kind.
constexpr GeneratorForm kGeneratorForms[] = {
    {"uniform", "low high"}, {"integers", "low high"}, {"one_hot", "low high"},
    {"indices", "low high"}, {"formula", "value"},     {"spikes", "count peak rest"},
    {"cancelling", "high"},  {"bits", "count"},        {"file", "path"},
};

GeneratorSpec ReadGenerator(const Field& field, const Vocabulary& names) {
  using internal::Generator;
  const Field kind = field.is_string() ? field : field.Require("kind");
  const size_t form = kind.Choice(NamesOf(std::span(kGeneratorForms)));
  GeneratorSpec generator{.kind = static_cast<Generator::Kind>(form), .where = field.where()};
  if (generator.kind == Generator::FILE) {
    if (field.is_string()) throw field.where().Complain("'path' is missing");
    field.AllowOnly({"kind", "path", "when"});
    generator.path = field.Require("path").String();
    generator.when = field.FindFormula("when", names);
  } else if (field.is_table()) {
    const std::string_view keys = kGeneratorForms[form].keys;
    field.AllowOnly(Split(fmt::format("kind {} when mask length stride", keys), " "));
    const bool spikes = generator.kind == Generator::SPIKES;
    generator.low = field.FindFormula(spikes ? "rest" : "low", names);
    generator.high = field.FindFormula(spikes ? "peak" : "high", names);
    generator.when = field.FindFormula("when", names);
    generator.count = field.FindFormula("count", names);
    generator.length = field.FindFormula("length", names);
    generator.stride = field.FindFormula("stride", names);
    if (generator.stride) field.Require("length");
    if (const auto mask = field.Find("mask")) {
      mask->Choice({"-inf", "inf", "nan"});
      generator.mask = mask->String();
    }
  }
  if (generator.kind == Generator::FORMULA) {
    Vocabulary with_index = names;
    with_index.DeclareBuiltin("i");
    generator.value = field.Require("value").ToFormula(with_index);
  }
  if (generator.kind == Generator::INDICES && !generator.high) {
    throw field.where().Complain("'high' is missing");
  }
  return generator;
}

std::optional<Formula> ReadElementType(const Field& table, const Vocabulary& names) {
  const auto field = table.Find("dtype") ? table.Find("dtype") : table.Find("type");
  if (!field) return std::nullopt;
  const std::string text = field->String();
  if (const DType* dtype = FindDType(text)) {
    return field->ToConstant(Value(std::string(dtype->name)));
  }
  try {
    return field->ToFormula(names);
  } catch (const Error&) {
    // A lone unknown word is a misspelt dtype rather than an unknown name.
    if (IsIdentifier(text)) field->where().Blame([&] { GetDType(text); });
    throw;
  }
}

void ReadStruct(const Field& table, const Vocabulary& names,
                const std::vector<ArgumentSpec>& earlier, ArgumentSpec& argument) {
  const Field members = table.Require("members");
  const std::vector<std::string> choices = NamesOf(earlier);
  for (const Field& item : members.Items()) {
    if (earlier[argument.members.emplace_back(item.Choice(choices))].kind ==
        v1::Argument::TENSOR_MAP) {
      throw item.where().Complain("a struct cannot hold a tensor map");
    }
  }
  if (argument.members.empty()) throw members.where().Complain("is empty");
  argument.offsets = table.Formulas("offsets", names);
  if (table.Find("offsets") && argument.offsets.size() != argument.members.size()) {
    throw table.Require("offsets").where().Complain("expected an offset for each of the members");
  }
  argument.bytes = table.FindFormula("bytes", names);
  argument.align = table.FindFormula("align", names);
}

}  // namespace

bool IsStruct(const Field& table) {
  const auto kind = table.Find("kind");
  return kind && kind->is_string() && kind->String() == kStructForm.name;
}

void ReadArgument(const Field& table, ArgumentOwner owner, const Vocabulary& names,
                  std::vector<ArgumentSpec>& arguments) {
  constexpr size_t kMaxArguments = 1024;
  table.where().Limit(arguments.size() + 1, kMaxArguments, "arguments");
  const auto forms = owner == ArgumentOwner::kTemplate
                         ? std::span<const ArgumentForm>(kTemplateForms)
                         : kKernelForms;
  const v1::Argument::Kind kind = ReadKind(table, forms);
  ArgumentSpec argument{.name = table.Require("name").Identifier(),
                        .kind = kind,
                        .when = table.FindFormula("when", names),
                        .dtype = ReadElementType(table, names),
                        .dims = table.Formulas("dims", names),
                        .strides = table.Formulas("strides", names),
                        .value = table.FindFormula("value", names),
                        .example = table.FindFormula("example", names),
                        .default_value = table.FindFormula("default", names),
                        .box = table.Formulas("box", names),
                        .swizzle = table.FindFormula("swizzle", names),
                        .where = table.where()};
  if (std::ranges::count(arguments, argument.name, &ArgumentSpec::name) > 0) {
    throw table.where().Complain(fmt::format("there are two arguments '{}'", argument.name));
  }

  if (kind == v1::Argument::SCALAR) {
    if (!argument.example) argument.example = argument.default_value;
    if (argument.value.has_value() == argument.example.has_value()) {
      throw table.where().Complain("a scalar needs either 'value' or 'example' (or 'default')");
    }
  } else if (kind == v1::Argument::TENSOR_MAP) {
    argument.mapped_buffer = table.Require("of").Choice(NamesOf(arguments));
    const size_t rank = arguments[argument.mapped_buffer].dims.size();
    if (rank == 0 || argument.box.size() != rank) {
      throw table.Require("box").where().Complain("expected a size for each of a buffer's dims");
    }
  } else if (kind == v1::Argument::STRUCT) {
    ReadStruct(table, names, arguments, argument);
  } else {
    table.Require("dims");
    if (!argument.strides.empty() && argument.strides.size() != argument.dims.size()) {
      throw table.Require("strides").where().Complain("expected a stride for each of the dims");
    }
  }

  for (const Field& item : table.Items("input")) {
    argument.inputs.push_back(ReadGenerator(item, names));
  }
  for (const Field& item : table.Items("answer")) {
    argument.answers.push_back(ReadGenerator(item, names));
  }
  if (const auto tolerance = table.Find("tolerance")) {
    tolerance->AllowOnly({"relative", "absolute", "noise"});
    argument.relative_tolerance = tolerance->FindFormula("relative", names);
    argument.absolute_tolerance = tolerance->FindFormula("absolute", names);
    argument.noise = tolerance->FindFormula("noise", names);
    if (argument.noise && argument.absolute_tolerance) {
      throw argument.noise->where.Complain("has no effect beside 'absolute'");
    }
  }
  argument.may_be_constant = table.FindFormula("may_be_constant", names);
  if (const auto zeroed = table.Find("zeroed")) argument.zeroed = zeroed->Boolean();
  if (const auto constant = table.Find("constant")) argument.constant = constant->Boolean();
  argument.unchanging = table.FindFormula("unchanging", names);
  if (const auto prepared = table.Find("prepared")) {
    argument.prepared = prepared->Boolean();
    if (argument.prepared && argument.zeroed) throw prepared->where().Complain("excludes 'zeroed'");
  }
  arguments.push_back(std::move(argument));
}

std::vector<std::string> ReadDTypes(const Field& table) {
  std::vector<std::string> dtypes;
  for (const Field& item : table.Items("dtypes")) {
    const std::string spelling = item.String();
    dtypes.emplace_back(item.where().Blame([&] { return GetDType(spelling).name; }));
  }
  return dtypes;
}

}  // namespace warptune
