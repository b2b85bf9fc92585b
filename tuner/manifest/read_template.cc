#include <algorithm>
#include <fstream>
#include <iterator>

#include "base/input.h"
#include "base/private_digest.h"
#include "base/text.h"
#include "tuner/manifest/array_file.h"
#include "tuner/manifest/problem.h"
#include "tuner/manifest/read_argument.h"
#include "tuner/manifest/read_kernel.h"
#include "tuner/manifest/read_option.h"
#include "tuner/manifest/source/draft.h"
#include "tuner/manifest/template.h"
#include "tuner/manifest/toml.h"

namespace warptune {
namespace {

constexpr const char* kManifestName = "template.toml";
constexpr size_t kMaxManifestIncludes = 64;
constexpr size_t kMaxKernels = 256;

// A manifest, and then the files that it includes.
std::vector<Field> WithIncludes(const Field& root, SourceFolder& folder) {
  std::vector<Field> parts = {root};
  SourceFolder builtin = SourceFolder::Builtin("include");
  for (const Field& item : root.Items("include")) {
    item.where().Limit(parts.size(), kMaxManifestIncludes, "included files");
    const std::string name = item.String();
    const auto add_from = [&](SourceFolder& place) {
      const std::optional<std::string> text = place.Read(name);
      if (text) parts.push_back(ParseToml(*text, place.Display(name)));
      return text.has_value();
    };
    if (!add_from(folder) && !add_from(builtin)) {
      throw item.where().Complain("cannot read " + folder.Display(name));
    }
    parts.back().AllowOnly({"derived", "kernel"});
  }
  return parts;
}

void ReadShape(const Field& root, Vocabulary& names, Template& result) {
  for (const Field& item : root.Require("shape").Items()) {
    const std::string& name = result.shape.emplace_back(item.String());
    item.where().Blame([&] { names.Declare(name); });
  }
  if (const auto defaults = root.Find("shape_defaults")) defaults->AllowOnly(result.shape);
  for (const auto& [name, field] : root.Entries("shape_defaults")) {
    const Value size = field.Literal();
    if (!size.is_integer() || size.AsInteger() < 1) {
      throw field.where().Complain("expected a positive integer");
    }
    result.shape_defaults[name] = size.AsInteger();
  }
}

// Strides may name a scalar that is declared further down.
void DeclareCallerScalars(const Field& root, Vocabulary& names) {
  for (const Field& argument : root.Items("argument")) {
    if (!(argument.Find("example") || argument.Find("default")) || !argument.Find("name")) continue;
    const std::string name = argument.Require("name").Identifier();
    argument.where().Blame([&] { names.Declare(name); });
  }
}

SearchSpec ReadSearch(const Field& table) {
  table.AllowOnly({"strategy", "budget", "fraction", "time_s"});
  const auto positive = [&](const std::string& key) {
    const auto field = table.Find(key);
    if (!field) return 0.0;
    const Value value = field->Literal();
    if (value.is_number() && value.AsFloat() > 0) return value.AsFloat();
    throw field->where().Complain("expected a positive number");
  };
  SearchSpec search{"", positive("budget"), positive("fraction"), positive("time_s")};
  if (const auto strategy = table.Find("strategy")) {
    strategy->Choice({"auto", "exhaustive", "random"});
    search.strategy = strategy->String();
  }
  return search;
}

bool IsOutput(const ArgumentSpec& argument) {
  return argument.kind == v1::Argument::OUT || argument.kind == v1::Argument::INOUT;
}

// Finds the files that generators name.
void OpenArrayFiles(Template& result) {
  const auto open = [&](GeneratorSpec& generator) {
    if (generator.kind != internal::Generator::FILE) return;
    generator.path = result.folder.Locate(generator.path);
    generator.where.Blame([&] { return ArrayFile(generator.path); });
    std::ifstream file(generator.path, std::ios::binary);
    generator.file_key = PrivateDigest(file);
    result.confidential = true;
  };
  for (ArgumentSpec& argument : result.arguments) {
    std::ranges::for_each(argument.inputs, open);
    std::ranges::for_each(argument.answers, open);
  }
}

// For a manifest that has no `reference`.
void TakeAnswers(const Field& root, Template& result) {
  const auto has_answer = [](const ArgumentSpec& argument) { return !argument.answers.empty(); };
  if (std::ranges::none_of(result.arguments, has_answer)) root.Require("reference");
  for (const ArgumentSpec& argument : result.arguments) {
    if (!IsOutput(argument) || has_answer(argument)) continue;
    throw argument.where.Complain("needs an `answer` too, since there is no reference");
  }
  result.standard = Standard::kAnswers;
  result.reference.key = "answers";
  result.reference.where = root.where();
  result.reference.where.field = "the check of the answers";
}

void ReadReference(const Field& root, size_t kernels, const Vocabulary& names,
                   const std::vector<Field>& structs, Template& result) {
  const std::optional<Field> reference = root.Find("reference");
  if (!reference) return TakeAnswers(root, result);
  if (!reference->is_string()) {
    result.reference = ReadKernel(*reference, KernelRole::kReference, names, structs, result);
    return;
  }
  constexpr Standard kStandards[] = {Standard::kDefault, Standard::kCaller, Standard::kNothing};
  result.standard = kStandards[reference->Choice({"default", "caller", "none"})];
  result.reference.key = reference->String();
  result.reference.where = reference->where();
  if (result.standard == Standard::kDefault) {
    if (kernels > 1) {
      throw reference->where().Complain("several kernels need a reference of their own");
    }
    result.reference.where.field = "the default configuration, which is the reference";
    result.notes.emplace_back(
        "there is no reference kernel, so outputs are compared with the default configuration's");
    return;
  }
  for (const ArgumentSpec& argument : result.arguments) {
    if (argument.answers.empty()) continue;
    throw argument.answers.front().where.Complain(
        fmt::format("has no effect beside reference = \"{}\"", reference->String()));
  }
  if (result.standard == Standard::kNothing) {
    result.notes.emplace_back("there is no reference, so outputs are unverified");
  }
}

}  // namespace

Template ReadManifest(SourceFolder folder, const Field& root) {
  root.AllowOnly({"name", "description", "shape", "shape_defaults", "dtypes", "flops", "bytes",
                  "requires", "derived", "option", "argument", "reference", "kernel", "search",
                  "include", "vouched"});

  Template result{.folder = std::move(folder)};
  result.name = root.Require("name").String();
  result.dtypes = ReadDTypes(root);
  if (result.name.empty()) throw root.Require("name").where().Complain("is empty");
  if (result.dtypes.empty()) throw root.Require("dtypes").where().Complain("is empty");
  if (const auto description = root.Find("description")) result.description = description->String();
  if (const auto vouched = root.Find("vouched")) result.vouched = vouched->Boolean();

  Vocabulary names;
  const Scope builtins = BuiltinScope({}, {});
  for (const auto& entry : builtins.entries()) names.DeclareBuiltin(entry.first);
  ReadShape(root, names, result);
  for (const Field& table : root.Items("option")) {
    result.options.push_back(ReadOption(table, result.shape, names));
  }
  DeclareCallerScalars(root, names);
  std::vector<Field> kernels;
  for (const Field& part : WithIncludes(root, result.folder)) {
    ReadDerived(part, names);
    std::ranges::move(part.Items("kernel"), std::back_inserter(kernels));
  }

  result.flops = root.FindFormula("flops", names);
  result.bytes = root.FindFormula("bytes", names);
  result.requirements = root.Formulas("requires", names);
  // Callers see only a struct's members, so each kernel takes it as an argument of its own.
  std::vector<Field> structs;
  for (const Field& table : root.Items("argument")) {
    if (IsStruct(table)) {
      structs.push_back(table);
    } else {
      ReadArgument(table, ArgumentOwner::kTemplate, names, result.arguments);
    }
  }
  if (std::ranges::none_of(result.arguments, IsOutput)) {
    throw root.Require("argument").where().Complain("no argument is 'out' or 'inout'");
  }
  OpenArrayFiles(result);

  if (const auto search = root.Find("search")) result.search = ReadSearch(*search);
  ReadReference(root, kernels.size(), names, structs, result);
  for (const Field& table : kernels) {
    table.where().Limit(result.kernels.size() + 1, kMaxKernels, "kernels");
    Kernel kernel = ReadKernel(table, KernelRole::kCandidate, names, structs, result);
    if (std::ranges::count(result.kernels, kernel.name, &Kernel::name) > 0) {
      throw table.where().Complain(fmt::format("there are two kernels '{}'", kernel.name));
    }
    result.kernels.push_back(std::move(kernel));
  }
  if (result.kernels.empty()) throw root.Require("kernel").where().Complain("is empty");
  return result;
}

Template ReadManifest(SourceFolder folder, const std::string& file, const std::string& text) {
  const std::string name = folder.Display(file);
  return WithinMemory(name, [&] { return ReadManifest(std::move(folder), ParseToml(text, name)); });
}

Template LoadTemplate(const std::string& name) {
  const std::vector<std::string> builtins = BuiltinTemplateNames();
  const bool builtin = std::ranges::count(builtins, Lower(name)) > 0;
  std::error_code ignored;
  const fs::path path =
      builtin || fs::is_directory(name, ignored) ? fs::path(name) / kManifestName : fs::path(name);
  if (IsCudaSource(path) && fs::is_regular_file(path, ignored)) {
    throw InvalidInput(
        "{0} is a source, and tuning it takes a manifest; to write one, run: "
        "warptune init FOLDER --from {0}",
        name);
  }
  SourceFolder folder =
      builtin ? SourceFolder::Builtin(Lower(name)) : SourceFolder::OnDisk(path.parent_path());
  if (const auto text = folder.Read(path.filename())) {
    return ReadManifest(std::move(folder), path.filename(), *text);
  }
  if (path.has_parent_path()) throw InvalidInput("cannot read {}", path.native());
  throw InvalidInput("no template, folder or file '{}'; {}", name, Suggest(name, builtins));
}

}  // namespace warptune
