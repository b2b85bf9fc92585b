#include "tuner/manifest/problem.h"

#include <algorithm>

#include "base/digest.h"
#include "base/text.h"
#include "runtime/backend.h"
#include "runtime/device.h"
#include "runtime/real_function.h"

namespace warptune {
namespace {

void BindScalars(const Template& source, const v1::Query& query, Scope& scope) {
  std::vector<std::string> names;
  for (const ArgumentSpec& argument : source.arguments) {
    if (!argument.example) continue;
    names.push_back(argument.name);
    const auto given = query.scalars().find(argument.name);
    scope.Set(argument.name, given == query.scalars().end() ? argument.example->Evaluate(scope)
                                                            : Value(given->second));
  }
  for (const auto& [name, value] : query.scalars()) {
    if (std::ranges::count(names, name) == 0) {
      throw InvalidInput("unknown scalar '{}'; {}", name, Suggest(name, names));
    }
    if (!Value(value).is_number()) throw InvalidInput("the scalar {} is not a number", name);
  }
}

// Sets the option's own name, and those that describe its variables' axes.
void BindOption(const OptionSpec& option, const Value& chosen, Scope& scope) {
  scope.Set(option.name, chosen);
  if (option.axes.empty()) return;
  const RealFunction function = RealFunction::Chosen(option, chosen.AsString());
  Value::List used;
  for (const std::string& variable : option.variables) {
    if (function.Uses(variable)) used.emplace_back(variable);
    const std::vector<std::string> axes = function.AxesOf(variable);
    scope.Set(option.name + "." + variable, Value(Value::List(axes.begin(), axes.end())));
  }
  scope.Set(option.name + ".variables", Value(std::move(used)));
}

}  // namespace

Problem::Problem(std::shared_ptr<const Template> source, const v1::Query& query, v1::Device device)
    : source_(std::move(source)), device_(std::move(device)) {
  context_.set_template_name(source_->name);
  const std::optional<FunctionSpec>& function = source_->function;
  context_.set_function(function.has_value());
  *context_.mutable_problem() = function ? FunctionProblem(query, BackendOf(device_).usual_cache)
                                         : ResolveProblem(*source_, query, device_);
  // Where it excludes nothing, asking for determinism is asking for the same problem.
  if (source_->deterministic()) context_.mutable_problem()->clear_deterministic();
  context_.set_device_key(DeviceKey(device_));
  context_.set_toolchain(function ? function->toolchain : device_.toolchain());
  context_.set_emulated(device_.emulated());
  if (function && query.has_launches()) told_launches_ = std::make_shared<ToldLaunches>(query);
  Bind(query);
}

Problem Problem::WithShape(const Shape& shape) const {
  Problem other = *this;
  *other.context_.mutable_problem()->mutable_shape() = {shape.begin(), shape.end()};
  other.Bind({});
  return other;
}

void Problem::Bind(const v1::Query& query) {
  const auto scopes = std::make_shared<Scopes>();
  scopes->build = BuildScope(*source_, spec(), device_);
  for (const std::string& name : source_->shape) {
    scopes->launch.Set(name, Value(int64_t{spec().shape().at(name)}));
  }
  BindScalars(*source_, query, scopes->launch);
  scopes_ = scopes;

  for (const Formula& requirement : source_->requirements) {
    if (!requirement.Holds(scope())) {
      throw requirement.where.Complain(fmt::format("{} needs {}", source_->name, requirement.text));
    }
  }
}

Scope BuiltinScope(const v1::Problem& problem, const v1::Device& device) {
  Scope scope;
  const auto set = [&](const std::string& name, int64_t value) { scope.Set(name, Value(value)); };
  const DType* dtype = FindDType(problem.dtype());
  scope.Set("dtype", Value(problem.dtype()));
  set("dtype_size", dtype == nullptr ? 0 : dtype->bytes);
  set("alignment", problem.alignment());
  scope.Set("backend", Value(device.backend()));
  scope.Set("arch", Value(device.arch()));
  set("device.capability", device.capability());
  set("device.units", device.units());
  set("device.warp_size", device.warp_size());
  set("device.max_threads", device.max_threads());
  set("device.shared_bytes", device.shared_bytes());
  set("device.l1_bytes", device.l1_bytes());
  set("device.l2_bytes", device.l2_bytes());
  set("device.vector_bytes", device.vector_bytes());
  set("device.vector_registers", device.vector_registers());
  scope.Set("device.features",
            Value(Value::List(device.features().begin(), device.features().end())));
  return scope;
}

Scope BuildScope(const Template& source, const v1::Problem& problem, const v1::Device& device) {
  Scope scope = BuiltinScope(problem, device);
  for (const OptionSpec& option : source.options) {
    BindOption(option, option.ValueIn(problem), scope);
  }
  return scope;
}

std::string ContextKey(const v1::Context& context) {
  const v1::Problem& problem = context.problem();
  KeyBuilder key;
  key.Add("template", context.template_name());
  for (const auto& [name, size] :
       std::map<std::string, int64_t>(problem.shape().begin(), problem.shape().end())) {
    key.Add("dimension " + name, std::to_string(size));
  }
  if (context.function()) key.Add("function", "yes");
  if (!problem.tag().empty()) key.Add("tag", problem.tag());
  return key.Add("dtype", problem.dtype())
      .Add("options", FormatSettings(problem.options()))
      .Add("cache", v1::CacheMode_Name(problem.cache()))
      .Add("alignment", std::to_string(problem.alignment()))
      .Add("deterministic", problem.deterministic() ? "yes" : "no")
      .Add("device", context.device_key())
      .Add("toolchain", context.toolchain())
      .Finish();
}

}  // namespace warptune
