#include "tuner/formats/t1_space.h"

#include <algorithm>

#include "base/text.h"
#include "tuner/manifest/problem.h"

namespace warptune {
namespace {

// Real files write numbers as strings and the reverse, so the declared type decides.
Value AsT1Type(const Value& value, const std::string& type) {
  if (type == "string" || value.is_list()) return value;
  const std::string word = Lower(value.Text());
  if (word == "true" || word == "false") return Value(word == "true");
  const std::optional<Value> number = ParseNumber(Trim(word));
  if (!number && !type.empty()) throw InvalidInput("{} is not of type {}", value.Repr(), type);
  if (type.ends_with("int")) return Value(number->AsInteger());
  return number.value_or(value);
}

Value::List ReadT1Values(const Field& parameter) {
  const Field field = parameter.Require("Values");
  Value::List values;
  if (field.is_string()) {
    Vocabulary names;
    names.Define("true", Constant(Value(true)));
    names.Define("false", Constant(Value(false)));
    const Value listed = names.Parse(field.Text(), field.where()).Evaluate({});
    values = listed.is_list() ? listed.AsList() : Value::List{listed};
  } else {
    for (const Field& item : field.Items()) values.push_back(item.TextAsValue());
  }

  const std::vector<std::string> types = {"int",    "uint", "unsignedint", "float",
                                          "double", "bool", "string"};
  std::string type;
  if (const auto named = parameter.Find("Type"); named && !named->Text().empty()) {
    type = types[named->where().Blame([&] { return FindName("type", named->Text(), types); })];
  }
  for (Value& value : values) value = field.where().Blame([&] { return AsT1Type(value, type); });
  return values;
}

// Nothing if it is not among the values.
std::optional<Value> ListedDefault(const T1Space::Parameter& parameter) {
  const std::vector<Field> items = parameter.default_value->Items();
  if (items.size() != 1) return std::nullopt;
  const auto found = std::ranges::find_if(parameter.values, [&](const Value& value) {
    return value == items[0].TextAsValue() ||
           (value.is_bool() && Lower(value.Text()) == Lower(items[0].Text()));
  });
  return found == parameter.values.end() ? std::nullopt : std::optional(*found);
}

}  // namespace

T1Space::T1Space(const Field& root, Translation& translation) {
  const Field space = root.Require("ConfigurationSpace");
  translation.RefuseUnknownKeys(space, "TuningParameters Conditions");
  where = space.where();
  Vocabulary names;
  size_t values = 0;
  for (const Field& field : space.Require("TuningParameters").Items()) {
    translation.Attempt([&] {
      translation.RefuseUnknownKeys(field, "Name Type Values Default Description");
      const Field name = field.Require("Name");
      Parameter parameter{name.Text(), ReadT1Values(field), field.Find("Default"),
                          field.Require("Values").where()};
      name.where().Blame([&] { names.Declare(parameter.name); });
      values += parameter.values.size();
      parameters.push_back(std::move(parameter));
    });
    where.Limit(values, kMaxListElements, "values of parameters");
  }
  for (const Field& field : space.Items("Conditions")) {
    translation.Attempt([&] {
      const bool bare = field.is_string();
      // `Parameters` only repeats what the expression says, and often less.
      if (!bare) translation.RefuseUnknownKeys(field, "Expression Parameters Description");
      const Field expression = bare ? field : field.Require("Expression");
      conditions.push_back(names.Parse(expression.Text(), expression.where()));
    });
  }
}

const T1Space::Parameter* T1Space::Find(const std::string& name) const {
  const auto found = std::ranges::find(parameters, name, &Parameter::name);
  return found == parameters.end() ? nullptr : &*found;
}

SpaceSpec T1Space::ToKernel() const {
  SpaceSpec kernel{.name = "the kernel", .constraints = conditions, .where = where};
  for (const Parameter& parameter : parameters) {
    const Value values(parameter.values);
    kernel.parameters.push_back(
        {parameter.name, {Constant(values), values.Repr(), parameter.where}});
  }
  return kernel;
}

void T1Space::AddTo(DocumentNode& kernel, Translation& translation) const {
  using enum DocumentNode::Kind;
  DocumentNode constraints(kArray), values(kTable), defaults(kTable);
  for (const Formula& condition : conditions) constraints.Add("", condition.text, condition.where);
  for (const Parameter& parameter : parameters) {
    values.Add(parameter.name, Value(parameter.values), parameter.where);
    if (!parameter.default_value) continue;
    if (const std::optional<Value> value = ListedDefault(parameter)) {
      defaults.Add(parameter.name, *value, parameter.default_value->where());
    } else {
      translation.Note(
          *parameter.default_value,
          fmt::format("is not among the values of {}, so the first is used", parameter.name));
    }
  }
  kernel.Add("constraints", std::move(constraints), where);
  kernel.Add("parameters", std::move(values), where);
  kernel.Add("default", std::move(defaults), where);
}

}  // namespace warptune
