#include "tuner/manifest/source/draft.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "runtime/dtype.h"
#include "tuner/manifest/problem.h"
#include "tuner/manifest/source/device_code.h"
#include "tuner/manifest/source/entry_name.h"
#include "tuner/manifest/source/open_macros.h"
#include "tuner/manifest/source/signature.h"

namespace warptune {
namespace {

using source::Declaration;
using source::OpenMacro;
using source::Variable;

constexpr std::string_view kDraft =
    R"toml(# Written from the kernel's signature. Each TODO marks a guess for you to check.
# docs/templates.md describes every key.
name = "{name}"
shape = ["{size}"]  # TODO: name every size that varies
dtypes = ["{dtype}"]

# Outputs are compared with the default configuration's. A [reference] kernel checks more.
reference = "default"

argument = [
{arguments}]

[[kernel]]
name = "{name}"
source = "{source}"
entry = "{entry}"
grid = ["ceil_div({size}, {block_x})"]  # TODO: one thread for each element is a guess
block = [{block}]  # TODO
{more}
[kernel.parameters]
{parameters})toml";

// The names that a size usually has.
constexpr std::string_view kSizeNames =
    "n size len length count num numel total elements num_elements numelements n_elements";

std::string QualifiedName(const Declaration& kernel) {
  return kernel.scope + std::string(kernel.names.front());
}

const Declaration& ChooseKernel(const source::ParsedSources& sources, const fs::path& file,
                                const std::string& entry) {
  const auto is_global = [](const source::Token& token) { return token.Is("__global__"); };
  const source::Words global_macros = sources.macros().Yielding(is_global);
  std::map<std::string, const Declaration*> kernels;
  for (const auto& each : sources.files()) {
    for (const Declaration& found : each.declarations) {
      const bool is_kernel = std::ranges::any_of(found.head, [&](const source::Token& token) {
        return is_global(token) || global_macros.contains(token.text);
      });
      if (is_kernel && found.has_body && !found.names.empty()) {
        kernels.emplace(QualifiedName(found), &found);
      }
    }
  }
  if (kernels.empty()) throw InvalidInput("found no __global__ function in {}", file.native());

  const std::string wanted = entry.substr(0, entry.find('<'));
  std::vector<std::string> names, matches;
  for (const auto& [name, kernel] : kernels) {
    names.push_back(name);
    if (wanted.empty() || ("::" + name).ends_with("::" + wanted)) matches.push_back(name);
  }
  if (kernels.contains(wanted)) return *kernels[wanted];
  if (matches.size() == 1) return *kernels[matches.front()];
  if (matches.empty()) {
    throw InvalidInput("{} has no kernel '{}'; {}", file.native(), wanted, Suggest(wanted, names));
  }
  throw InvalidInput("{} has several kernels; choose one with --entry: {}", file.native(),
                     Join(matches));
}

class DraftWriter {
 public:
  DraftWriter(const source::ParsedSources& sources, const Declaration& kernel,
              const std::string& entry)
      : kernel_(kernel), macros_(source::FindOpenMacros(sources)) {
    const Scope builtins = BuiltinScope({}, {});
    for (const auto& builtin : builtins.entries()) taken_.insert(builtin.first);
    const size_t angle = entry.find('<');
    entry_ = QualifiedName(kernel) +
             (angle == std::string::npos ? GuessTemplateArguments() : entry.substr(angle));
    if (angle != std::string::npos) AddNamedByEntry(entry.substr(angle), sources);
    for (const OpenMacro& macro : macros_) taken_.insert(macro.name);
    size_ = Unused("N");
    for (const OpenMacro& macro : macros_) AddParameter(macro);
    for (const Variable& each : source::ReadParameters(sources, kernel))
      AddArgument(each, each.name);
  }

  ManifestDraft Finish(const std::string& source) && {
    const std::string block_x = block_[0].empty() ? "256" : block_[0];
    std::vector<std::string> block = {block_[0].empty() ? block_x : '"' + block_x + '"'};
    for (size_t axis = 1; axis < 3 && !block_[axis].empty(); ++axis) {
      block.push_back('"' + block_[axis] + '"');
    }
    const std::string more = unroll_factors_.empty() ? ""
                                                     : fmt::format("unroll_factors = [\"{}\"]\n",
                                                                   Join(unroll_factors_, "\", \""));
    notes_.emplace_back("a signature does not tell sizes or the grid; check the lines marked TODO");
    return {fmt::format(fmt::runtime(kDraft), fmt::arg("name", kernel_.names.front()),
                        fmt::arg("size", size_),
                        fmt::arg("dtype", is_generic_ || dtype_.empty() ? "f32" : dtype_),
                        fmt::arg("arguments", arguments_), fmt::arg("source", source),
                        fmt::arg("entry", entry_), fmt::arg("block_x", block_x),
                        fmt::arg("block", Join(block)), fmt::arg("more", more),
                        fmt::arg("parameters", parameters_)),
            std::move(notes_)};
  }

 private:
  std::string Unused(std::string name) {
    while (!taken_.insert(name).second) name += '_';
    return name;
  }

  void AddMacro(std::string_view name, OpenMacro::Role role) {
    if (std::ranges::count(macros_, name, &OpenMacro::name) > 0) return;
    macros_.push_back({std::string(name), role, std::nullopt});
  }

  // T for each type, and a parameter for each value, up to the first that has a default.
  std::string GuessTemplateArguments() {
    if (!kernel_.is_template) return "";
    std::vector<std::string> arguments;
    for (const source::Tokens parameter : source::SplitAtCommas(kernel_.template_parameters)) {
      const source::Token* name = source::NameOfParameter(parameter);
      if (name == nullptr || std::ranges::count(parameter, "=", &source::Token::text) > 0) break;
      if (source::IsTypeParameter(parameter)) {
        arguments.emplace_back("T");
        continue;
      }
      arguments.emplace_back(name->text);
      AddMacro(name->text,
               parameter[0].Is("bool") ? OpenMacro::Role::kCondition : OpenMacro::Role::kNumber);
    }
    return "<" + Join(arguments) + ">";
  }

  // Of the arguments that the user gave, a type says what the dtype is, and a new name is a macro.
  void AddNamedByEntry(const std::string& given, const source::ParsedSources& sources) {
    const auto file = source::TokenizedFile::Of(given);
    const auto arguments =
        source::SplitAtCommas(source::Tokens(file.code).subspan(1, file.code.size() - 2));
    const auto parameters = source::SplitAtCommas(kernel_.template_parameters);
    for (size_t i = 0; i < std::min(arguments.size(), parameters.size()); ++i) {
      const source::Token& first = arguments[i][0];
      if (source::IsTypeParameter(parameters[i])) {
        const DType* dtype = arguments[i].size() == 1 ? FindDType(first.text) : nullptr;
        if (dtype != nullptr && generic_dtype_.empty()) generic_dtype_ = dtype->name;
      } else if (arguments[i].size() == 1 && first.is_word() && !first.IsAnyOf("true false") &&
                 !sources.macros().Has(first.text)) {
        AddMacro(first.text, OpenMacro::Role::kNumber);
      }
    }
  }

  // The axis of the block whose size the name suggests, as block_size_x and THREADS do.
  static std::optional<size_t> BlockAxis(const std::string& name) {
    std::string word = Lower(name);
    std::erase(word, '_');
    if (word.empty()) return std::nullopt;
    const size_t axis = std::string_view("xyz").find(word.back());
    if (axis != std::string_view::npos) word.pop_back();
    if (!source::IsListed(word, "block blocksize blockdim threads numthreads threadsperblock")) {
      return std::nullopt;
    }
    return axis == std::string_view::npos ? 0 : axis;
  }

  void AddParameter(const OpenMacro& macro) {
    std::string values = std::to_string(macro.fallback.value_or(1));
    if (const auto axis = BlockAxis(macro.name); axis && block_[*axis].empty()) {
      block_[*axis] = macro.name;
      if (!macro.fallback && *axis == 0) values = "32, 64, 128, 256";
    } else if (macro.role == OpenMacro::Role::kType) {
      values = "\"float\"";
    } else if (macro.role == OpenMacro::Role::kCondition && !macro.fallback) {
      values = "1, 0";
    }
    // Kernel Tuner's sources name them so.
    if (macro.name.starts_with("loop_unroll_factor")) unroll_factors_.push_back(macro.name);
    parameters_ += fmt::format("{} = [{}]  # TODO: list the values to try\n", macro.name, values);
  }

  // Returns the name that it was given.
  std::string AddArgument(const Variable& variable, const std::string& wanted) {
    std::string keys, todo;
    if (!variable.members.empty()) {
      std::vector<std::string> members;
      members.reserve(variable.members.size());
      for (const Variable& member : variable.members) {
        members.push_back(AddArgument(member, wanted + "_" + member.name));
      }
      keys = fmt::format(R"(kind = "struct", members = ["{}"])", Join(members, "\", \""));
      if (variable.align > 0) keys += fmt::format(", align = {}", variable.align);
    } else if (variable.is_pointer) {
      keys = fmt::format(R"(kind = "{}"{}, dims = ["{}"{}])", variable.is_const ? "in" : "inout",
                         TypeKey("dtype", variable), size_,
                         variable.lanes > 1 ? fmt::format(", {}", variable.lanes) : "");
      todo = variable.is_const ? "dims" : R"(dims; "out" if it is only written, "in" if only read)";
    } else {
      const bool is_integer = !variable.dtype.empty() && !GetDType(variable.dtype).is_float();
      const bool is_size = is_integer && source::IsListed(Lower(variable.name), kSizeNames);
      keys = fmt::format(R"(kind = "scalar"{}, {})", TypeKey("type", variable),
                         is_size ? fmt::format("value = \"{}\"", size_) : "example = 1");
      todo = is_size ? "value" : "example; or `value`, if the shape decides it";
    }
    if (!variable.is_known) {
      todo = fmt::format("describe the type {}; {}", variable.type, todo);
      notes_.push_back(
          fmt::format("'{}' has the type {}, which is taken for the dtype", wanted, variable.type));
    }
    const std::string name = Unused(wanted);
    arguments_ += fmt::format("  {{ name = \"{}\", {} }},{}\n", name, keys,
                              todo.empty() ? "" : "  # TODO: " + Printable(todo, 200));
    return name;
  }

  std::string TypeKey(std::string_view key, const Variable& variable) {
    const std::string& dtype = variable.dtype.empty() ? generic_dtype_ : variable.dtype;
    is_generic_ |= dtype.empty();
    if (dtype_.empty() && variable.is_pointer) dtype_ = dtype;
    return dtype.empty() ? "" : fmt::format(", {} = \"{}\"", key, dtype);
  }

  const Declaration& kernel_;
  std::vector<OpenMacro> macros_;
  std::set<std::string> taken_ = {"True", "False"};
  std::string entry_, size_, arguments_, parameters_;
  std::string dtype_, generic_dtype_;  // the first buffer's, and what the entry gives for T
  bool is_generic_ = false;            // some argument has the problem's dtype
  std::array<std::string, 3> block_;
  std::vector<std::string> unroll_factors_, notes_;
};

}  // namespace

bool IsCudaSource(const fs::path& file) {
  return source::IsListed(Lower(file.extension().native()),
                          ".cu .cuh .hip .cpp .cc .cxx .c .h .hpp");
}

ManifestDraft ManifestDraft::Of(const fs::path& file, const std::string& entry,
                                const fs::path& folder) {
  const std::string wanted = entry.empty() ? "" : ParseEntryName(entry);
  const fs::path absolute =
      fs::weakly_canonical(fs::absolute(file).parent_path()) / file.filename();
  const std::string source =
      absolute.lexically_proximate(fs::weakly_canonical(fs::absolute(folder)));
  if (source.find_first_of("\"\\\r\n\t") != std::string::npos || Printable(source) != source) {
    throw InvalidInput("a source's name cannot hold quotes, backslashes or control characters");
  }
  SourceFolder place = SourceFolder::OnDisk(absolute.parent_path());
  std::optional<Snapshot> whole = Snapshot::Take(place, absolute.filename(), {});
  if (!whole) throw InvalidInput("cannot read {}", file.native());

  // The macros of host code are no parameters.
  const DeviceCode code(std::make_shared<const Snapshot>(std::move(*whole)), wanted);
  const std::shared_ptr<const Snapshot> device_only = code.Sources(true);
  const source::ParsedSources sources(*device_only);
  return DraftWriter(sources, ChooseKernel(sources, file, wanted), wanted).Finish(source);
}

}  // namespace warptune
