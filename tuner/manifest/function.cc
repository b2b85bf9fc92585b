#include "tuner/manifest/function.h"

#include <algorithm>
#include <set>

#include "base/digest.h"
#include "base/text.h"
#include "tuner/manifest/problem.h"

namespace warptune {
namespace {

constexpr size_t kMaxTextBytes = 2000;

// It goes into facts, which other nodes print.
std::string Plain(const std::string& text) {
  if (text.size() <= kMaxTextBytes && Printable(text) == text) return text;
  throw InvalidInput("'{}' has a control character, or over {} bytes", Printable(text, 100),
                     kMaxTextBytes);
}

template <class Map>
std::vector<std::string> SortedKeys(const Map& map) {
  std::vector<std::string> keys;
  for (const auto& entry : map) keys.push_back(Plain(entry.first));
  std::ranges::sort(keys);
  return keys;
}

Formula ConstantAt(const Location& where, const Value& value) {
  return {Constant(value), value.Repr(), where};
}

ParameterSpec ReadParameter(const v1::Function::Parameter& parameter, const Location& where) {
  Value::List values(parameter.values().begin(), parameter.values().end());
  if (values.empty()) throw where.Complain("the space is empty: there are no values");
  for (const Value& value : values) Plain(value.Text());
  const Value first = values.front();
  // The search takes values that are listed side by side to be alike.
  if (std::ranges::all_of(values, &Value::is_number)) std::sort(values.begin(), values.end());
  return {parameter.name(), ConstantAt(where, Value(std::move(values))), ConstantAt(where, first)};
}

// Its first configuration becomes the default.
void ReadList(const v1::Function& function, Kernel& kernel) {
  const Location where{kernel.where.file, 0, "configs"};
  std::vector<Value::List> configs;
  for (const v1::Config& config : function.configs()) {
    Value::List& values = configs.emplace_back();
    for (const ParameterSpec& parameter : kernel.parameters) {
      const auto value = config.values().find(parameter.name);
      if (value == config.values().end()) throw where.Complain("one lacks " + parameter.name);
      values.emplace_back(value->second);
    }
  }
  // Pruning is a matter of the problem, so the rule is that of the whole list.
  ConfigList& list = kernel.listed.emplace(ConfigList::Of(std::move(configs), where));
  const std::set<uint32_t> pruned(function.pruned().begin(), function.pruned().end());
  uint32_t index = 0;
  std::erase_if(list.configs, [&](const Value::List&) { return pruned.contains(index++); });
  if (list.configs.empty()) throw where.Complain("the space is empty: all are pruned");
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    kernel.parameters[i].default_value = ConstantAt(where, list.configs.front()[i]);
  }
}

// The query's own names go before the built-in ones.
Vocabulary VocabularyOf(const Template& owner, const Kernel& kernel) {
  Vocabulary names;
  kernel.where.Blame([&] {
    for (const auto& some : {owner.shape, NamesOf(owner.options)}) {
      for (const std::string& name : some) {
        if (IsIdentifier(name)) names.Declare(name);
      }
    }
    for (const ParameterSpec& parameter : kernel.parameters) names.Declare(parameter.name);
  });
  const Scope builtins = BuiltinScope({}, {});
  for (const auto& entry : builtins.entries()) names.DeclareBuiltin(entry.first);
  return names;
}

Kernel ReadSpace(const v1::Function& function, const Template& owner) {
  const auto at = [&](const std::string& field) { return Location{owner.name, 0, field}; };
  Kernel kernel;
  kernel.name = owner.name.substr(owner.name.rfind('.') + 1);
  kernel.where = at("space");
  kernel.any_text = true;
  kernel.key = FunctionKey(function);
  kernel.sources = std::make_shared<const Snapshot>(
      Snapshot{.main = "the function", .files = {{"the function", kernel.key}}});
  for (const v1::Function::Parameter& parameter : function.parameters()) {
    kernel.parameters.push_back(ReadParameter(parameter, at("space." + parameter.name())));
  }
  if (!function.configs().empty()) ReadList(function, kernel);
  const Vocabulary names = VocabularyOf(owner, kernel);
  for (const std::string& text : function.constraints()) {
    kernel.constraints.push_back(
        names.Parse(text, at(fmt::format("constraints[{}]", kernel.constraints.size()))));
  }
  return kernel;
}

}  // namespace

Template FunctionTemplate(const v1::Query& query) {
  const v1::Function& function = query.function();
  const std::string name = Plain(query.template_name());
  if (name.empty() || name.ends_with('.') || name.find('/') != std::string::npos) {
    throw InvalidInput("'{}' cannot be a function's name", name);
  }
  if (!v1::Function::Standard_IsValid(function.standard())) throw InvalidInput("unknown standard");

  Template result{.folder = SourceFolder::OnDisk({})};
  result.name = name;
  result.function = {function.toolchain().empty() ? "its caller" : Plain(function.toolchain()),
                     function.standard()};
  result.shape = SortedKeys(query.shape());
  for (const std::string& option : SortedKeys(query.options())) result.options.push_back({option});
  result.standard = Standard::kDefault;
  result.confidential = true;
  result.reference.where = {name, 0, "the right outputs"};
  result.kernels.push_back(ReadSpace(function, result));
  return result;
}

std::string FunctionTemplateKey(const v1::Query& query) {
  Plain(query.dtype());
  Plain(query.tag());
  for (const auto& entry : query.options()) Plain(entry.second);
  v1::Function function = query.function();
  function.clear_configs();  // A map's bytes have no fixed order.
  KeyBuilder key;
  for (const v1::Config& config : query.function().configs()) {
    key.Add("config", FormatSettings(config.values()));
  }
  return key.Add("name", query.template_name())
      .Add("function", function.SerializeAsString())
      .AddEach("dimension", SortedKeys(query.shape()))
      .AddEach("option", SortedKeys(query.options()))
      .Finish();
}

}  // namespace warptune
