#include "tuner/build/preamble.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "runtime/dtype.h"
#include "tuner/manifest/real_code.h"

namespace warptune {
namespace {

std::string Define(const std::string& name, const Value& value) {
  const std::string text = value.is_integer() ? std::to_string(value.AsInteger()) : value.Text();
  return fmt::format(fmt::runtime(text[0] == '-' ? "#define {} ({})\n" : "#define {} {}\n"), name,
                     text);
}

// For each variable, a number with a bit for each axis that it varies along; -1 if it is unused.
std::string DefineAxes(const std::string& name, const OptionSpec& option,
                       const RealFunction& function) {
  std::vector<std::string> masks;
  for (const std::string& variable : option.variables) {
    int mask = function.Uses(variable) ? 0 : -1;
    for (const std::string& axis : function.AxesOf(variable)) {
      mask |= 1 << (std::ranges::find(option.axes, axis) - option.axes.begin());
    }
    masks.push_back(std::to_string(mask));
  }
  return fmt::format("#define {} {}\n", name, Join(masks));
}

std::string DefineOption(const OptionSpec& option, const Value& chosen) {
  const std::string name = "OPTION_" + Upper(option.name);
  std::string text = chosen.is_string() ? "" : Define(name, chosen);
  for (const Value& value : option.values) {
    if (value.is_string()) text += Define(name + "_" + Upper(value.Text()), Value(value == chosen));
  }
  if (!option.is_expression()) return text;
  const RealFunction function = RealFunction::Chosen(option, chosen.AsString());
  if (!option.axes.empty()) text += DefineAxes(name + "_AXES", option, function);
  return text + DefineReal("option_" + option.name, function);
}

std::string DefineParameter(const std::string& name, const Value::List& values,
                            const Value& chosen) {
  std::string text = Define(name, chosen);
  for (const Value& value : values) {
    if (value.is_string()) text += Define(name + "_" + value.Text(), Value(value == chosen));
  }
  return text;
}

std::string ParameterType(const v1::Argument& argument) {
  if (argument.kind() == v1::Argument::TENSOR_MAP) return "wt::TensorMap";
  return "wt::" + argument.dtype() + (argument.kind() == v1::Argument::SCALAR ? "" : "*");
}

}  // namespace

std::string Preamble(const Problem& problem, const Kernel& kernel, const KernelSpace& space,
                     const v1::LaunchPlan& plan, const Scope& known) {
  std::string text;
  for (const std::string& backend : BackendNames()) {
    text += Define("WT_" + Upper(backend), Value(backend == problem.device().backend()));
  }
  text += Define("WT_WARP_SIZE", Value(int64_t{problem.device().warp_size()}));
  text += Define("WT_ALIGNMENT", Value(int64_t{plan.alignment()}));
  text +=
      fmt::format("#include <warptune/prelude.cuh>\nusing T = wt::{};\n", problem.spec().dtype());

  for (const v1::Argument& argument : plan.arguments()) {
    text += fmt::format("using T_{} = wt::{};\n", argument.name(), argument.dtype());
  }
  for (const DType& dtype : AllDTypes()) {
    text += Define("DTYPE_" + Upper(dtype.name), Value(dtype.name == problem.spec().dtype()));
  }
  if (std::ranges::any_of(problem.source().options, &OptionSpec::is_expression)) {
    text += RealPrelude();
  }
  for (const OptionSpec& option : problem.source().options) {
    text += DefineOption(option, *known.Find(option.name));
  }
  for (const std::string& name : kernel.specialize)
    text += Define("SHAPE_" + name, *known.Find(name));
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    const std::string& name = kernel.parameters[i].name;
    // `#pragma unroll` takes a constant, but expands no macro.
    text += std::ranges::count(kernel.unroll_factors, name) > 0
                ? fmt::format("constexpr int {} = {};\n", name, known.Find(name)->AsInteger())
                : DefineParameter(name, space.values()[i], *known.Find(name));
  }
  for (const Derived& derived : kernel.derived) {
    const v1::Expr folded = Substitute(derived.formula.tree, known);
    if (folded.op() != v1::Expr::CONSTANT) continue;
    const Value value(folded.value());
    if (value.is_number() || IsIdentifier(value.Text())) text += Define(derived.name, value);
  }
  return text;
}

std::string Postamble(const Backend& backend, const v1::LaunchPlan& plan) {
  std::string text;
  std::set<std::string> exported;
  for (const v1::Step& step : plan.steps()) {
    std::vector<std::string> types;
    for (const uint32_t index : step.arguments()) {
      types.push_back(ParameterType(plan.arguments(static_cast<int>(index))));
    }
    text += fmt::format(
        "static_assert(wt::signature::kMatches<decltype({0}), void({1})>,\n"
        "              \"the manifest passes ({1}) to {0}, which takes something else\");\n",
        step.entry(), Join(types));
    if (backend.is_host && exported.insert(step.entry()).second) {
      text += fmt::format("WT_EXPORT_ENTRY({})\n", step.entry());
    }
  }
  for (const v1::Argument& argument : plan.arguments()) {
    if (backend.is_host && argument.constant()) {
      text += fmt::format("WT_EXPORT_VARIABLE({})\n", argument.name());
    }
  }
  return text;
}

std::shared_ptr<const Snapshot> WithoutIdleUnrolls(const Kernel& kernel, const Scope& known) {
  const auto is_idle = [&](std::string_view line) {
    const std::vector<std::string> words = Split(line, " \t#()");
    return Trim(line).starts_with('#') && words.size() >= 3 && words[0] == "pragma" &&
           words[1] == "unroll" && std::ranges::count(kernel.unroll_factors, words[2]) > 0 &&
           !known.Find(words[2])->IsTrue();
  };
  if (kernel.unroll_factors.empty()) return kernel.sources;
  const auto sources = std::make_shared<Snapshot>(*kernel.sources);
  for (auto& [name, text] : sources->files) {
    for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
      end = std::min(text.find('\n', start), text.size());
      if (is_idle(text.substr(start, end - start)))
        text.replace(start, end - start, end - start, ' ');
    }
  }
  return sources;
}

}  // namespace warptune
