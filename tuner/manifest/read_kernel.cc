#include "tuner/manifest/read_kernel.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "runtime/backend.h"
#include "tuner/manifest/read_argument.h"
#include "tuner/manifest/real_code.h"
#include "tuner/manifest/source/device_code.h"
#include "tuner/manifest/source/entry_name.h"

namespace warptune {
namespace {

constexpr std::string_view kLaunchKeys =
    "entry grid block cluster shared_bytes arguments persistent";
constexpr std::string_view kBuildKeys =
    "name source derived specialize flags include_dirs argument";
constexpr std::string_view kSearchKeys =
    "backends dtypes requires parameters configs constraints default default_cost default_when "
    "deterministic unroll_factors vouched prepared_by";

std::vector<std::string> ReadStrings(const std::vector<Field>& items) {
  std::vector<std::string> strings;
  strings.reserve(items.size());
  for (const Field& item : items) strings.push_back(item.String());
  return strings;
}

std::vector<std::string> ReadChoices(const Field& table, const std::string& key,
                                     const std::vector<std::string>& choices) {
  for (const Field& item : table.Items(key)) item.Choice(choices);
  return ReadStrings(table.Items(key));
}

// All of them in order, but that a struct takes the place of its members.
std::vector<uint32_t> UsualArguments(const std::vector<ArgumentSpec>& arguments) {
  // A struct comes after its members.
  std::vector<std::optional<uint32_t>> outermost(arguments.size());
  for (auto index = static_cast<uint32_t>(arguments.size()); index-- > 0;) {
    if (!outermost[index]) outermost[index] = index;
    for (const uint32_t member : arguments[index].members) outermost[member] = outermost[index];
  }
  std::vector<uint32_t> passed;
  for (const std::optional<uint32_t>& index : outermost) {
    if (std::ranges::count(passed, *index) == 0) passed.push_back(*index);
  }
  return passed;
}

StepSpec ReadStep(const Field& table, const Vocabulary& names,
                  const std::vector<ArgumentSpec>& arguments) {
  const auto read_dim3 = [&](const std::string& key) {
    std::vector<Formula> sizes = table.Formulas(key, names);
    if (sizes.size() > 3) throw table.Require(key).where().Complain("expected at most 3 sizes");
    return sizes;
  };
  table.Require("grid");
  const Field entry = table.Require("entry");
  const std::string written = entry.String();
  StepSpec step{.entry = entry.where().Blame([&] { return ParseEntryName(written); }),
                .grid = read_dim3("grid"),
                .block = read_dim3("block"),
                .cluster = read_dim3("cluster"),
                .shared_bytes = table.FindFormula("shared_bytes", names),
                .when = table.FindFormula("when", names),
                .where = table.where()};
  if (const auto field = table.Find("overlaps")) step.overlaps = field->Boolean();
  if (const auto field = table.Find("prepares")) step.prepares = field->Boolean();
  if (const auto field = table.Find("persistent")) {
    step.persistent = field->Boolean();
    if (step.persistent && (step.grid.size() > 1 || step.cluster.size() > 1)) {
      throw field->where().Complain("needs a grid and a cluster of one dimension");
    }
  }
  if (!table.Find("arguments")) step.arguments = UsualArguments(arguments);
  for (const Field& item : table.Items("arguments")) {
    step.arguments.push_back(item.Choice(NamesOf(arguments)));
  }
  return step;
}

// A client may run it once, apart from any launch, when there are no outputs and no scratch memory.
void CheckPreparingStep(const StepSpec& step, const std::vector<StepSpec>& earlier,
                        const std::vector<ArgumentSpec>& arguments) {
  if (!std::ranges::all_of(earlier, &StepSpec::prepares)) {
    throw step.where.Complain("a step that prepares must come before those that do not");
  }
  for (const uint32_t index : step.arguments) {
    const ArgumentSpec& argument = arguments[index];
    if (argument.kind == v1::Argument::IN || argument.kind == v1::Argument::SCALAR) continue;
    if (argument.prepared) continue;
    throw step.where.Complain(fmt::format(
        "a step that prepares takes only inputs, scalars and prepared workspaces, and not '{}'",
        argument.name));
  }
}

std::vector<StepSpec> ReadSteps(const Field& table, const Vocabulary& names,
                                const std::vector<ArgumentSpec>& arguments) {
  std::vector<StepSpec> steps;
  for (const Field& step : table.Items("step")) {
    step.AllowOnly(Split(fmt::format("{} when overlaps prepares", kLaunchKeys), " "));
    StepSpec next = ReadStep(step, names, arguments);
    if (next.prepares) CheckPreparingStep(next, steps, arguments);
    steps.push_back(std::move(next));
  }
  const auto prepared = std::ranges::find_if(arguments, &ArgumentSpec::prepared);
  if (prepared != arguments.end() && std::ranges::none_of(steps, &StepSpec::prepares)) {
    throw prepared->where.Complain("is prepared, but no step has `prepares = true`");
  }
  if (steps.empty()) return {ReadStep(table, names, arguments)};
  for (const std::string& key : Split(kLaunchKeys, " ")) {
    if (const auto field = table.Find(key)) throw field->where().Complain("belongs in a step");
  }
  return steps;
}

// For a kernel that lists its configurations, and not its parameters.
std::vector<ParameterSpec> ParametersOfConfigs(const std::vector<Field>& configs) {
  std::vector<ParameterSpec> parameters;
  for (const auto& [name, first] : configs.front().Entries()) {
    Value::List values;
    std::set<std::string> seen;
    for (const Field& config : configs) {
      const Value value = config.Require(name).Literal();
      if (seen.insert(value.Repr()).second) values.push_back(value);
    }
    // The search takes values that are listed side by side to be alike.
    if (std::ranges::all_of(values, &Value::is_number)) std::sort(values.begin(), values.end());
    parameters.push_back({name, first.ToConstant(Value(std::move(values)))});
  }
  return parameters;
}

// The first has the defaults that `default` leaves open.
void ReadConfigs(const Field& list, Kernel& kernel) {
  const std::vector<std::string> names = NamesOf(kernel.parameters);
  std::vector<Value::List> configs;
  for (const Field& config : list.Items()) {
    config.AllowOnly(names);
    Value::List& values = configs.emplace_back();
    for (ParameterSpec& parameter : kernel.parameters) {
      const Field field = config.Require(parameter.name);
      const Value& value = values.emplace_back(field.Literal());
      if (const Value listed(parameter.values.tree.value());
          listed.is_list() && std::ranges::count(listed.AsList(), value) == 0) {
        throw field.where().Complain(value.Repr() + " is not among the values " + listed.Repr());
      }
      if (!parameter.default_value) parameter.default_value = field.ToConstant(value);
    }
  }
  if (configs.empty()) throw list.where().Complain("is empty");
  kernel.listed = ConfigList::Of(std::move(configs), list.where());
}

// Values see the problem, but not each other.
std::vector<ParameterSpec> ReadParameters(const Field& table, Vocabulary& names) {
  std::vector<ParameterSpec> parameters;
  if (!table.Find("parameters") && !table.Items("configs").empty()) {
    parameters = ParametersOfConfigs(table.Items("configs"));
  }
  for (const auto& [name, field] : table.Entries("parameters")) {
    parameters.push_back({name, field.ToFormula(names)});
  }
  for (const ParameterSpec& parameter : parameters) {
    parameter.values.where.Blame([&] { names.Declare(parameter.name); });
  }
  return parameters;
}

// A default sees the parameters that are declared before its own.
void ReadDefaults(const Field& table, const Vocabulary& names,
                  std::vector<ParameterSpec>& parameters) {
  if (const auto defaults = table.Find("default")) defaults->AllowOnly(NamesOf(parameters));
  for (const auto& [name, field] : table.Entries("default")) {
    const auto parameter = std::ranges::find(parameters, name, &ParameterSpec::name);
    const Value listed(parameter->values.tree.value());
    const bool is_listed = listed.is_list() && std::ranges::count(listed.AsList(), field.Literal());
    parameter->default_value =
        is_listed ? field.ToConstant(field.Literal()) : field.ToFormula(names);
    const std::set<std::string> used = FreeNames(parameter->default_value->tree);
    for (auto later = parameter; later != parameters.end(); ++later) {
      if (!used.contains(later->name)) continue;
      throw field.where().Complain(fmt::format(
          "depends on {}, which is not declared before {} in `parameters`", later->name, name));
    }
  }
}

// Unlike derived names, the terms are not written out where they are used: each is computed once.
std::vector<Derived> ReadDefaultCost(const Field& table, Vocabulary names) {
  std::vector<Derived> terms;
  for (const auto& [name, field] : table.Entries("default_cost")) {
    const Derived& term = terms.emplace_back(Derived{name, field.ToFormula(names)});
    field.where().Blame([&] { names.Declare(term.name); });
  }
  return terms;
}

std::map<std::string, std::vector<std::string>> ReadFlags(const Field& table) {
  const auto field = table.Find("flags");
  if (!field) return {};
  if (field->is_table()) field->AllowOnly(BackendNames());
  std::map<std::string, std::vector<std::string>> flags;
  for (const std::string& backend : BackendNames()) {
    flags[backend] = ReadStrings(field->is_table() ? field->Items(backend) : field->Items());
  }
  return flags;
}

std::shared_ptr<const Snapshot> ReadSources(const Field& table, Template& owner) {
  SourceFolder& folder = owner.folder;
  std::vector<std::string> implied;
  if (std::ranges::any_of(owner.options, &OptionSpec::is_expression)) {
    implied.emplace_back(kRealHeader);
  }
  const Field source = table.Require("source");
  const std::string name = source.String();
  const std::vector<std::string> include_dirs = ReadStrings(table.Items("include_dirs"));
  std::vector<std::string> flags;
  for (const auto& [backend, own] : ReadFlags(table)) {
    flags.insert(flags.end(), own.begin(), own.end());
  }
  return source.where().Blame([&] {
    if (name.find_first_of("\"\\\r\n") != std::string::npos) {
      throw InvalidInput("a source's name cannot hold quotes, backslashes or line ends");
    }
    std::optional<Snapshot> snapshot = Snapshot::Take(folder, name, include_dirs, implied, flags);
    if (!snapshot) throw InvalidInput("cannot read {}", folder.Display(name));
    return std::make_shared<const Snapshot>(std::move(*snapshot));
  });
}

std::shared_ptr<const DeviceCode> DeviceCodeOf(const Kernel& kernel) {
  std::vector<std::string> texts;  // by which the manifest can name things in the source
  texts.reserve(kernel.steps.size());
  for (const StepSpec& step : kernel.steps) texts.push_back(step.entry);
  for (const ParameterSpec& parameter : kernel.parameters) texts.push_back(parameter.values.text);
  for (const Derived& derived : kernel.derived) texts.push_back(derived.formula.text);
  for (const auto& [backend, flags] : kernel.flags) texts.push_back(Join(flags));
  return std::make_shared<const DeviceCode>(kernel.sources, Join(texts));
}

}  // namespace

std::vector<Derived> ReadDerived(const Field& table, Vocabulary& names) {
  std::vector<Derived> all;
  for (const auto& [name, field] : table.Entries("derived")) {
    const Derived& derived = all.emplace_back(Derived{name, field.ToFormula(names)});
    field.where().Blame([&] { names.Define(derived.name, derived.formula.tree); });
  }
  return all;
}

Kernel ReadKernel(const Field& table, KernelRole role, Vocabulary names,
                  const std::vector<Field>& structs, Template& owner) {
  const bool is_reference = role == KernelRole::kReference;
  table.AllowOnly(Split(
      fmt::format("{} {} step {}", kBuildKeys, kLaunchKeys, is_reference ? "" : kSearchKeys), " "));

  Kernel kernel;
  kernel.name = is_reference ? "reference" : table.Require("name").Identifier();
  kernel.where = table.where();
  kernel.sources = ReadSources(table, owner);
  kernel.backends = ReadChoices(table, "backends", BackendNames());
  kernel.dtypes = ReadDTypes(table);
  kernel.requirements = table.Formulas("requires", names);
  kernel.default_when = table.FindFormula("default_when", names);
  kernel.specialize = ReadChoices(table, "specialize", owner.shape);
  kernel.flags = ReadFlags(table);
  kernel.arguments = owner.arguments;
  if (const auto field = table.Find("deterministic")) kernel.deterministic = field->Boolean();
  kernel.vouched = owner.vouched;
  if (const auto field = table.Find("vouched")) kernel.vouched = field->Boolean();
  kernel.parameters = ReadParameters(table, names);
  kernel.unroll_factors = ReadChoices(table, "unroll_factors", NamesOf(kernel.parameters));
  if (table.Find("prepared_by")) {
    std::vector<std::string> settings = NamesOf(kernel.parameters);
    for (const OptionSpec& option : owner.options) settings.push_back(option.name);
    kernel.prepared_by = ReadChoices(table, "prepared_by", settings);
  }
  kernel.derived = ReadDerived(table, names);
  ReadDefaults(table, names, kernel.parameters);
  if (const auto list = table.Find("configs")) ReadConfigs(*list, kernel);
  kernel.default_cost = ReadDefaultCost(table, names);
  kernel.constraints = table.Formulas("constraints", names);
  for (const std::vector<Field>& some : {structs, table.Items("argument")}) {
    for (const Field& argument : some) {
      ReadArgument(argument, ArgumentOwner::kKernel, names, kernel.arguments);
    }
  }
  kernel.steps = ReadSteps(table, names, kernel.arguments);
  kernel.code = DeviceCodeOf(kernel);
  kernel.key = KernelKey(owner, kernel);
  return kernel;
}

}  // namespace warptune
