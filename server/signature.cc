#include "server/signature.h"

#include <algorithm>

#include "runtime/dtype.h"
#include "tuner/manifest/problem.h"

namespace warptune {
namespace {

// The names on which a size, a guard or a computed scalar of any kernel depends.
std::set<std::string> StructuralNames(const Template& source) {
  std::set<std::string> names;
  const auto add = [&](const std::optional<Formula>& formula) {
    if (formula) names.merge(FreeNames(formula->tree));
  };
  const auto add_lists = [&](const auto&... lists) { (std::ranges::for_each(lists, add), ...); };
  add_lists(source.requirements);
  for (const Kernel& kernel : source.kernels) {
    add_lists(kernel.requirements, kernel.constraints);
    for (const Derived& derived : kernel.derived) add(derived.formula);
    for (const ArgumentSpec& argument : kernel.arguments) {
      add_lists(argument.dims, argument.strides, argument.box,
                std::array{argument.when, argument.dtype, argument.value, argument.default_value,
                           argument.swizzle});
    }
    for (const StepSpec& step : kernel.steps) {
      add_lists(step.grid, step.block, step.cluster, std::array{step.shared_bytes, step.when});
    }
  }
  return names;
}

Value Settled(const Formula& formula, const Scope& known) {
  const v1::Expr folded = Substitute(formula.tree, known);
  if (folded.op() == v1::Expr::CONSTANT) return Value(folded.value());
  throw formula.where.Complain(
      "for a client to call it, only the dtype and options may decide this");
}

v1::Signature::Form FormOf(const Template& source, const v1::Problem& variant, const Scope& known) {
  v1::Signature::Form form;
  form.set_dtype(variant.dtype());
  for (const ArgumentSpec& spec : source.arguments) {
    v1::Argument& argument = *form.add_arguments();
    argument.set_name(spec.name);
    argument.set_kind(spec.kind);
    const std::string dtype = spec.dtype ? Settled(*spec.dtype, known).Text() : form.dtype();
    argument.set_dtype(std::string(spec.where.Blame([&] { return GetDType(dtype).name; })));
    argument.set_absent(spec.when && !Settled(*spec.when, known).IsTrue());
    argument.set_unchanging(spec.unchanging && Settled(*spec.unchanging, known).IsTrue());
    for (const Formula& size : spec.dims) *argument.add_dims() = Substitute(size.tree, known);
    for (const Formula& step : spec.strides) *argument.add_strides() = Substitute(step.tree, known);
    if (spec.default_value) *argument.mutable_value() = Substitute(spec.default_value->tree, known);
  }
  return form;
}

// Whether the scalar is, under some option, the whole of a tensor's stride.
bool IsStride(const std::string& scalar, const v1::Expr& stride) {
  if (stride.op() != v1::Expr::IF) return stride.op() == v1::Expr::NAME && stride.name() == scalar;
  return IsStride(scalar, stride.operands(1)) || IsStride(scalar, stride.operands(2));
}

bool IsStride(const std::string& scalar, const Template& source) {
  return std::ranges::any_of(source.arguments, [&](const ArgumentSpec& tensor) {
    return std::ranges::any_of(tensor.strides,
                               [&](const Formula& each) { return IsStride(scalar, each.tree); });
  });
}

// The dimension that is the scalar's value, if callers have no other way to tell it.
std::string LooseDimension(const ArgumentSpec& scalar, const Template& source) {
  if (!scalar.value || scalar.value->tree.op() != v1::Expr::NAME) return "";
  const std::string& name = scalar.value->tree.name();
  for (const ArgumentSpec& tensor : source.arguments) {
    for (const Formula& size : tensor.dims) {
      if (FreeNames(size.tree).contains(name)) return "";
    }
  }
  return std::ranges::count(source.shape, name) > 0 ? name : "";
}

std::string SwitchOf(const ArgumentSpec& argument, const Template& source) {
  if (!argument.when || argument.when->tree.op() != v1::Expr::NAME) return "";
  const auto option =
      std::ranges::find(source.options, argument.when->tree.name(), &OptionSpec::name);
  return option != source.options.end() && option->default_value.is_bool() ? option->name : "";
}

void AddOptions(const Template& source, const v1::Problem& variant, v1::Signature& signature) {
  for (const OptionSpec& spec : source.options) {
    v1::Signature::Option& option = *signature.add_options();
    option.set_name(spec.name);
    *option.mutable_value() = spec.ValueIn(variant).ToProto();
    *option.mutable_default_value() = spec.default_value.ToProto();
    for (const Value& value : spec.values) *option.add_values() = value.ToProto();
    option.mutable_variables()->Add(spec.variables.begin(), spec.variables.end());
    option.mutable_presets()->insert(spec.presets.begin(), spec.presets.end());
    option.mutable_axes()->Add(spec.axes.begin(), spec.axes.end());
    option.set_implicit(spec.implicit);
    option.set_any_names(spec.any_names);
  }
}

}  // namespace

v1::Signature SignatureOf(const Template& source, const v1::Query& query,
                          const v1::Device& device) {
  v1::Signature signature;
  signature.set_name(source.name);
  signature.mutable_shape()->Add(source.shape.begin(), source.shape.end());
  signature.mutable_shape_defaults()->insert(source.shape_defaults.begin(),
                                             source.shape_defaults.end());
  signature.set_deterministic(source.deterministic());
  v1::Problem variant = ResolveVariant(source, query);
  AddOptions(source, variant, signature);

  for (const std::string& dtype : source.dtypes) {
    variant.set_dtype(dtype);
    const Scope known = BuildScope(source, variant, device);
    v1::Signature::Form& form = *signature.add_forms() = FormOf(source, variant, known);
    for (size_t index = 0; index < source.arguments.size(); ++index) {
      const ArgumentSpec& spec = source.arguments[index];
      v1::Argument& argument = *form.mutable_arguments(index);
      const auto usual = source.shape_defaults.find(LooseDimension(spec, source));
      if (usual != source.shape_defaults.end()) {
        *argument.mutable_value() = Constant(Value(usual->second));
      } else if (spec.example && IsStride(spec.name, source)) {
        *argument.mutable_value() = Substitute(spec.example->tree, known);
      }
    }
  }

  const std::set<std::string> structural = StructuralNames(source);
  for (size_t index = 0; index < source.arguments.size(); ++index) {
    const ArgumentSpec& spec = source.arguments[index];
    const bool scalar = spec.kind == v1::Argument::SCALAR;
    const std::string dimension = LooseDimension(spec, source);
    if (scalar && dimension.empty() && (spec.value || IsStride(spec.name, source))) continue;
    v1::Signature::Parameter& parameter = *signature.add_parameters();
    parameter.set_argument(index);
    parameter.set_optional(spec.when || signature.forms(0).arguments(index).has_value());
    parameter.set_switch_option(SwitchOf(spec, source));
    parameter.set_structural(scalar && (spec.value || structural.contains(spec.name)));
    parameter.set_dimension(dimension);
  }
  return signature;
}

}  // namespace warptune
