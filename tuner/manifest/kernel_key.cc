#include "base/digest.h"
#include "base/text.h"
#include "tuner/manifest/kernel_parts.h"

namespace warptune {
namespace {

// Goes up when verification learns to reject what it used to pass.
constexpr std::string_view kVerificationVersion = "2";

// Formulas count by their trees, so spacing and comments change no key.
class KernelKeyBuilder : public KeyBuilder {
 public:
  void AddFormula(std::string_view label, const std::optional<Formula>& formula) {
    if (formula) Add(label, formula->tree.SerializeAsString());
  }

  void AddFormulas(std::string_view label, const std::vector<Formula>& formulas) {
    for (const Formula& formula : formulas) Add(label, formula.tree.SerializeAsString());
  }

  void AddNumber(std::string_view label, int64_t number) { Add(label, std::to_string(number)); }

  void AddGenerator(std::string_view label, const GeneratorSpec& generator) {
    AddNumber(label, generator.kind);
    AddFormula("low", generator.low);
    AddFormula("high", generator.high);
    AddFormula("element", generator.value);
    AddFormula("input when", generator.when);
    AddFormula("count", generator.count);
    AddFormula("length", generator.length);
    AddFormula("line stride", generator.stride);
    if (!generator.mask.empty()) Add("mask", generator.mask);
    if (!generator.file_key.empty()) Add("file", generator.file_key);
  }

  void AddArgument(const ArgumentSpec& argument) {
    Add("argument", argument.name);
    AddNumber("kind", argument.kind);
    AddFormula("when", argument.when);
    AddFormula("dtype", argument.dtype);
    AddFormulas("dim", argument.dims);
    AddFormulas("stride", argument.strides);
    AddFormula("value", argument.value);
    AddFormula("example", argument.example);
    for (const GeneratorSpec& input : argument.inputs) AddGenerator("input", input);
    for (const GeneratorSpec& answer : argument.answers) AddGenerator("answer", answer);
    AddFormula("relative", argument.relative_tolerance);
    AddFormula("absolute", argument.absolute_tolerance);
    AddFormula("noise", argument.noise);
    AddNumber("zeroed", argument.zeroed);
    AddNumber("constant", argument.constant);
    AddFormula("unchanging", argument.unchanging);
    if (argument.prepared) AddNumber("prepared", 1);
    AddNumber("of", argument.mapped_buffer);
    AddFormulas("box", argument.box);
    AddFormula("swizzle", argument.swizzle);
    for (const uint32_t index : argument.members) AddNumber("member", index);
    AddFormulas("offset", argument.offsets);
    AddFormula("bytes", argument.bytes);
    AddFormula("align", argument.align);
  }

  void AddDefault(const Kernel& kernel) {
    for (const ParameterSpec& each : kernel.parameters) {
      AddFormula("default " + each.name, each.default_value.value_or(each.values));
    }
    for (const Derived& term : kernel.default_cost) AddFormula("cost " + term.name, term.formula);
    if (!kernel.default_cost.empty()) AddFormulas("constraint", kernel.constraints);
  }

  void AddStep(const StepSpec& step) {
    Add("entry", step.entry);
    AddFormulas("grid", step.grid);
    AddFormulas("block", step.block);
    AddFormulas("cluster", step.cluster);
    AddFormula("shared_bytes", step.shared_bytes);
    AddFormula("when", step.when);
    for (const uint32_t index : step.arguments) AddNumber("passes", index);
    if (step.overlaps) AddNumber("overlaps", 1);
    if (step.persistent) AddNumber("persistent", 1);
    if (step.prepares) AddNumber("prepares", 1);
  }
};

}  // namespace

std::string KernelKey(const Template& owner, const Kernel& kernel) {
  KernelKeyBuilder key;
  key.Add("verification", kVerificationVersion);
  key.Add("reference", owner.reference.key).Add("sources", kernel.sources->digest);
  key.AddEach("specialize", kernel.specialize).AddEach("unroll", kernel.unroll_factors);
  if (owner.standard == Standard::kDefault) key.AddDefault(kernel);
  for (const OptionSpec& option : owner.options) {
    if (!option.is_expression()) continue;
    key.AddEach("variable of " + option.name, option.variables);
    for (const std::string& axis : option.axes) key.Add("axis", axis);
    for (const auto& [name, text] : option.presets) key.Add("preset " + name, text);
  }
  for (const auto& [backend, flags] : kernel.flags) key.AddEach("flag " + backend, flags);
  for (const Derived& derived : kernel.derived) {
    key.AddFormula("derived " + derived.name, derived.formula);
  }
  for (const ArgumentSpec& argument : kernel.arguments) key.AddArgument(argument);
  for (const StepSpec& step : kernel.steps) key.AddStep(step);
  return key.Finish();
}

std::map<std::string, std::string> KernelParts(const Template& owner, const Kernel& kernel) {
  // They are stored with each race, and a kernel may include a whole library.
  constexpr size_t kMostNamedFiles = 32, kDigits = 8;
  const Snapshot& sources = *kernel.sources;
  std::map<std::string, KernelKeyBuilder> parts;
  for (const auto& [name, text] : sources.files) {
    const bool named = sources.files.size() <= kMostNamedFiles || name == sources.main;
    parts[named ? Printable(name, 200) : "a header"].Add(name, text);
  }
  for (const auto& [name, text] : sources.builtin) parts["<" + name + ">"].Add(name, text);
  for (const auto& [name, bytes] : sources.data) parts["a file that is no source"].Add(name, bytes);
  parts["the method of verification"].Add("version", kVerificationVersion);
  parts["the reference"].Add("key", owner.reference.key);
  KernelKeyBuilder &flags = parts["the flags"], &arguments = parts["the arguments"],
                   &launch = parts["the launch"];
  for (const auto& [backend, each] : kernel.flags) flags.AddEach(backend, each);
  for (const ArgumentSpec& argument : kernel.arguments) arguments.AddArgument(argument);
  for (const StepSpec& step : kernel.steps) launch.AddStep(step);

  std::map<std::string, std::string> digests;
  for (const auto& [name, part] : parts) digests[name] = part.Finish().substr(0, kDigits);
  return digests;
}

}  // namespace warptune
