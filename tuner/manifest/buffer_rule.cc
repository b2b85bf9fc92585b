#include "tuner/manifest/buffer_rule.h"

namespace warptune {
namespace {

using internal::Generator;

int64_t PositiveOr(const std::optional<Formula>& formula, const Scope& scope, int64_t otherwise) {
  if (!formula) return otherwise;
  const int64_t value = formula->EvaluateInteger(scope);
  if (value < 1) throw formula->where.Complain("must be positive");
  return value;
}

// The formula with only `i` left open.
v1::Expr ElementFormula(const Formula& formula, const Scope& scope) {
  Scope first(&scope);
  first.Set("i", Value(int64_t{0}));
  formula.EvaluateFloat(first);
  Scope known;
  for (const std::string& name : FreeNames(formula.tree)) {
    if (name != "i") known.Set(name, *scope.Find(name));
  }
  return Substitute(formula.tree, known);
}

Generator GeneratorOf(const GeneratorSpec& spec, const DType& dtype, const Scope& scope) {
  const bool spikes = spec.kind == Generator::SPIKES;
  const bool is_bool = dtype.type_class == DType::Class::kBool;
  const double reach = spec.kind == Generator::UNIFORM || spikes || is_bool ? 1 : 4;
  const bool is_unsigned = dtype.type_class == DType::Class::kUnsigned || is_bool;
  const bool from_zero = spec.kind == Generator::INDICES || spikes || is_unsigned;
  Generator generator;
  generator.set_kind(spec.kind);
  if (spec.kind == Generator::FILE) generator.mutable_file()->set_path(spec.path);
  generator.set_low(spec.low ? spec.low->EvaluateFloat(scope) : from_zero ? 0 : -reach);
  generator.set_high(spec.high ? spec.high->EvaluateFloat(scope) : reach);
  if (spec.kind == Generator::INDICES) generator.set_high(generator.high() - 1);
  if (spec.kind == Generator::CANCELLING) generator.set_low(1);
  if (generator.low() > generator.high() && !spikes) {
    throw spec.where.Complain("the range is empty");
  }
  if (spec.value) *generator.mutable_value() = ElementFormula(*spec.value, scope);
  generator.set_count(
      PositiveOr(spec.count, scope, spec.kind == Generator::BITS ? dtype.value_bits() : 1));
  if (spec.kind == Generator::BITS &&
      (dtype.is_float() || generator.count() > dtype.value_bits())) {
    throw spec.where.Complain(
        fmt::format("{} holds no integer of {} bits", dtype.name, generator.count()));
  }
  generator.set_length(PositiveOr(spec.length, scope, 0));
  generator.set_stride(PositiveOr(spec.stride, scope, 1));
  if (!spec.mask.empty()) {
    if (!dtype.is_float()) throw spec.where.Complain("only floats can have a mask");
    generator.set_mask(std::stod(spec.mask));
  }
  return generator;
}

}  // namespace

internal::BufferRule BufferRuleOf(const ArgumentSpec& spec, const DType& dtype,
                                  const Scope& scope) {
  internal::BufferRule rule;
  for (const GeneratorSpec& input : spec.inputs) {
    if (!input.when || input.when->Holds(scope)) {
      *rule.add_inputs() = GeneratorOf(input, dtype, scope);
    }
  }
  if (rule.inputs().empty()) {
    const GeneratorSpec usual{dtype.is_float() ? Generator::UNIFORM : Generator::INTEGERS};
    *rule.add_inputs() = GeneratorOf(usual, dtype, scope);
    if (!dtype.is_float() && dtype.value_bits() > 1 && spec.kind != v1::Argument::OUT) {
      *rule.mutable_wide_input() = GeneratorOf({Generator::BITS}, dtype, scope);
    }
  }
  for (const GeneratorSpec& answer : spec.answers) {
    if (rule.has_answer() || (answer.when && !answer.when->Holds(scope))) continue;
    *rule.mutable_answer() = GeneratorOf(answer, dtype, scope);
  }
  const auto tolerance = [&](const Formula& formula) {
    const double value = formula.EvaluateFloat(scope);
    if (value < 0) throw formula.where.Complain("is negative");
    return value;
  };
  rule.set_relative_tolerance(spec.relative_tolerance ? tolerance(*spec.relative_tolerance)
                                                      : dtype.relative_tolerance);
  if (spec.absolute_tolerance) rule.set_absolute_tolerance(tolerance(*spec.absolute_tolerance));
  if (spec.noise) rule.set_noise(tolerance(*spec.noise));
  rule.set_may_be_constant(spec.may_be_constant && spec.may_be_constant->Holds(scope));
  return rule;
}

}  // namespace warptune
