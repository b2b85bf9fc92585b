#include "tuner/build/preamble.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "runtime/dtype.h"
#include "runtime/entry.h"
#include "tuner/manifest/real_code.h"
#include "tuner/manifest/source/device_code.h"
#include "tuner/manifest/source/system_headers.h"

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

std::string TypeName(const std::string& dtype) { return dtype == "bool" ? dtype : "wt::" + dtype; }

std::string ParameterType(const v1::Argument& argument) {
  if (argument.kind() == v1::Argument::TENSOR_MAP) return "wt::TensorMap";
  if (argument.kind() == v1::Argument::STRUCT) {
    return fmt::format("wt::Bytes<{}>", argument.structure().bytes());
  }
  return TypeName(argument.dtype()) + (argument.kind() == v1::Argument::SCALAR ? "" : "*");
}

// The prelude and the element types, less the names that the source declares for itself.
std::string IncludePrelude(const OwnNames& own, const std::string& dtype,
                           const v1::LaunchPlan& plan) {
  std::string text;
  for (const std::string& name : own.standard_types) {
    text += fmt::format("#define {0} wt_hidden_{0}\n", name);
  }
  text += "#include <warptune/prelude.cuh>\n";
  for (const auto* names : {&own.standard_types, &own.standard_macros}) {
    for (const std::string& name : *names) text += fmt::format("#undef {}\n", name);
  }
  const auto alias = [&](const std::string& name, const std::string& element) {
    if (own.globals.contains(name)) return;
    text += fmt::format("#ifndef {0}\nusing {0} = {1};\n#endif\n", name, TypeName(element));
  };
  alias("T", dtype);
  for (const v1::Argument& argument : plan.arguments()) {
    if (argument.kind() != v1::Argument::STRUCT) alias("T_" + argument.name(), argument.dtype());
  }
  return text;
}

// Whether an entry passes the name to a template whose own parameter is called the same. A macro
// would spoil that template, so it is defined after the source.
bool IsDefinedLast(const Kernel& kernel, const std::string& name) {
  return kernel.code->own_names().template_parameters.contains(name) &&
         std::ranges::any_of(kernel.steps, [&](const StepSpec& step) {
           return std::ranges::count(Split(step.entry, " <>(),+-*/%"), name) > 0;
         });
}

// The parameters and derived names that come before the source, or those that come after it.
std::string DefineConfig(const Kernel& kernel, const KernelSpace& space, const Scope& known,
                         bool last) {
  std::string text;
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    const std::string& name = kernel.parameters[i].name;
    if (IsDefinedLast(kernel, name) != last) continue;
    // `#pragma unroll` takes a constant, but expands no macro.
    text += std::ranges::count(kernel.unroll_factors, name) > 0
                ? fmt::format("constexpr int {} = {};\n", name, known.Find(name)->AsInteger())
                : DefineParameter(name, space.values()[i], *known.Find(name));
  }
  for (const Derived& derived : kernel.derived) {
    if (IsDefinedLast(kernel, derived.name) != last) continue;
    const v1::Expr folded = Substitute(derived.formula.tree, known);
    if (folded.op() != v1::Expr::CONSTANT) continue;
    const Value value(folded.value());
    if (value.is_number() || IsIdentifier(value.Text())) text += Define(derived.name, value);
  }
  return text;
}

// What the runtime finds the entry by; see runtime/entry.h.
std::string ExportEntry(const Backend& backend, const std::string& entry) {
  const std::string label = EntryLabel(entry);
  std::string check = fmt::format("WT_REQUIRE_ONE_FUNCTION({}, {})\n", label, entry);
  if (!backend.is_host && label == entry) return check;
  return check + fmt::format("WT_EXPORT_ENTRY({}, {})\n", label, entry);
}

// Removes the `#pragma unroll` of each unroll factor that is 0.
void BlankIdleUnrolls(const Kernel& kernel, const Scope& known, Snapshot& sources) {
  const auto is_idle = [&](std::string_view line) {
    const std::vector<std::string> words = Split(line, " \t#()");
    return Trim(line).starts_with('#') && words.size() >= 3 && words[0] == "pragma" &&
           words[1] == "unroll" && std::ranges::count(kernel.unroll_factors, words[2]) > 0 &&
           !known.Find(words[2])->IsTrue();
  };
  for (auto& [name, text] : sources.files) {
    for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
      end = std::min(text.find('\n', start), text.size());
      if (is_idle(text.substr(start, end - start)))
        text.replace(start, end - start, end - start, ' ');
    }
  }
}

// CUB has template parameters called N and BLOCK_THREADS, as kernels have macros. So each such
// header gets one of the same name in front of it, which sets the configuration aside meanwhile.
void WrapLibraries(const DeviceCode& code, const std::string& definitions, Snapshot& sources) {
  std::string before, after;
  for (const std::string& line : Split(definitions, "\n")) {
    const std::string name = Split(line, " ").at(1);
    if (!line.starts_with("#define") || code.own_names().macros.contains(name)) continue;
    before += fmt::format("#undef {}\n", name);
    after += line + "\n";
  }
  for (const std::string& header : code.library_headers()) {
    sources.builtin[header] = fmt::format(
        "#ifdef WT_IN_LIBRARY\n{0}#else\n#define WT_IN_LIBRARY\n{1}{0}{2}#undef "
        "WT_IN_LIBRARY\n#endif\n",
        StandInFor(header).value_or(fmt::format("#include_next <{}>\n", header)), before, after);
  }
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
  if (!kernel.code->may_use_vector_types()) text += "#define WT_NO_VECTOR_TYPES\n";
  if (!kernel.code->may_use_intrinsics()) text += "#define WT_NO_INTRINSICS\n";
  text += IncludePrelude(kernel.code->own_names(), problem.spec().dtype(), plan);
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
  return text + DefineConfig(kernel, space, known, false);
}

std::string Postamble(const Backend& backend, const Kernel& kernel, const KernelSpace& space,
                      const v1::LaunchPlan& plan, const Scope& known) {
  std::string text = DefineConfig(kernel, space, known, true);
  std::set<std::string> exported;
  for (const v1::Step& step : plan.steps()) {
    if (exported.insert(step.entry()).second) text += ExportEntry(backend, step.entry());
    std::vector<std::string> types;
    for (const uint32_t index : step.arguments()) {
      types.push_back(ParameterType(plan.arguments(static_cast<int>(index))));
    }
    text += fmt::format(
        "static_assert(wt::signature::kMatches<decltype({0}), void({1})>,\n"
        "              \"the manifest passes ({1}) to {0}, which takes something else\");\n",
        step.entry(), Join(types));
  }
  for (const v1::Argument& argument : plan.arguments()) {
    if (backend.is_host && argument.constant()) {
      text += fmt::format("WT_EXPORT_VARIABLE({})\n", argument.name());
    }
  }
  return text;
}

std::shared_ptr<const Snapshot> SourcesToCompile(const Kernel& kernel, const KernelSpace& space,
                                                 const Scope& known, bool needs_qualifiers) {
  std::shared_ptr<const Snapshot> usual = kernel.code->Sources(needs_qualifiers);
  const bool wraps = needs_qualifiers && !kernel.code->library_headers().empty();
  if (kernel.unroll_factors.empty() && !wraps) return usual;
  const auto sources = std::make_shared<Snapshot>(*usual);
  BlankIdleUnrolls(kernel, known, *sources);
  if (wraps) WrapLibraries(*kernel.code, DefineConfig(kernel, space, known, false), *sources);
  return sources;
}

}  // namespace warptune
