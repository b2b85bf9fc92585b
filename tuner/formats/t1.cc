#include "tuner/formats/t1.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "tuner/formats/objective.h"
#include "tuner/formats/t1_kernel.h"
#include "tuner/formats/text_file.h"
#include "tuner/manifest/problem.h"

namespace warptune {
namespace {

JsonNode ParseT1(const TextFile& file, const std::string& name) {
  JsonNode document = JsonNode::Parse(file.text, name);
  if (!document.complete) {
    throw Location{name, static_cast<int>(std::ranges::count(file.text, '\n')) + 1}.Complain(
        "the file ends before its JSON does");
  }
  return document;
}

bool IsOneOf(const std::string& word, std::string_view words) {
  return std::ranges::count(Split(words, " "), Lower(word)) > 0;
}

// Whether the field asks for anything: it is not false, zero or empty.
bool AsksFor(const std::optional<JsonField>& field) {
  if (!field) return false;
  if (field->is(JsonNode::Kind::kObject)) return !field->Members().empty();
  if (field->is(JsonNode::Kind::kArray)) return !field->Items().empty();
  return !field->Text().empty() && !IsOneOf(field->Text(), "0 false");
}

void ReviewGeneral(const JsonField& general, ManifestText& manifest) {
  general.AllowOnly(
      "FormatVersion BenchmarkName LoggingLevel TimeUnit OutputFile OutputFormat Objective "
      "Minimize");
  if (const auto file = general.Find("OutputFile"); AsksFor(file)) {
    manifest.Note(*file, "results go to the database; `warptune export` writes them to a file");
  }
  const std::string objective = general.Text("Objective");
  const bool is_rate = IsRateObjective(objective);
  const auto minimize = general.Find("Minimize");
  if (!is_rate && !objective.empty() && !IsTimeObjective(objective)) {
    manifest.Refuse(general.Require("Objective"),
                    fmt::format("'{}' is not supported; warptune minimises time", objective));
  } else if (minimize && minimize->Boolean() == is_rate) {
    manifest.Refuse(*minimize, "asks for the slowest kernel; warptune minimises time");
  }
}

// The keys that have no part in the manifest.
void ReviewT1(const JsonField& root, const JsonField& kernel, ManifestText& manifest) {
  root.AllowOnly(
      "General ConfigurationSpace KernelSpecification Search Budget BenchmarkConfig verification "
      "$schema");
  kernel.AllowOnly(
      "Language KernelName KernelFile CompilerOptions GlobalSize GlobalSizeType LocalSize "
      "ProblemSize GridDivX GridDivY GridDivZ SharedMemory Arguments ReferenceArguments Device "
      "Profiling SimulationInput Stream Misc BenchmarkName");
  if (const auto general = root.Find("General")) ReviewGeneral(*general, manifest);
  if (const auto language = kernel.Find("Language");
      language && !IsOneOf(language->Text(), "cuda hip")) {
    manifest.Refuse(
        *language, fmt::format("'{}' is not supported; kernels are CUDA or HIP", language->Text()));
  }

  const auto refuse = [&](const std::optional<JsonField>& field, const char* message) {
    if (AsksFor(field)) manifest.Refuse(*field, message);
  };
  constexpr const char* kOwnReference =
      "is not supported; remove it to compare with the default configuration, or give a native "
      "template a reference kernel";
  refuse(kernel.Find("ReferenceArguments"), kOwnReference);
  refuse(root.Find("verification"), kOwnReference);
  refuse(kernel.Find("Profiling"), "is not supported; warptune reads no hardware counters");
  refuse(kernel.Find("SimulationInput"),
         "is not supported; `warptune replay` searches such a file");
  refuse(kernel.Find("Stream"), "is not supported; warptune times on a stream of its own");

  const auto note = [&](const std::optional<JsonField>& field, const char* message) {
    if (AsksFor(field)) manifest.Note(*field, message);
  };
  note(kernel.Find("Device"), "is not used; --device chooses the device");
  note(kernel.Find("Misc"), "is for another tuner, and is not used");
  note(root.Find("BenchmarkConfig"), "is for another tuner, and is not used");
}

void WriteT1Search(const JsonField& root, ManifestText& manifest) {
  if (!root.Find("Search") && !root.Find("Budget")) return;
  manifest.Table("[search]", root.where());
  if (const auto search = root.Find("Search")) {
    search->AllowOnly("Name Attributes");
    const JsonField name = search->Require("Name");
    if (IsOneOf(name.Text(), "deterministic brute_force bruteforce exhaustive")) {
      manifest.Set("strategy", Quoted("exhaustive"), name.where());
    } else if (IsOneOf(name.Text(), "random random_sample")) {
      manifest.Set("strategy", Quoted("random"), name.where());
    } else {
      manifest.Note(name,
                    fmt::format("warptune has no '{}', and uses its own search", name.Text()));
    }
    if (const auto attributes = search->Find("Attributes"); AsksFor(attributes)) {
      manifest.Note(*attributes, "are for another tuner, and are not used");
    }
  }
  const std::vector<std::string> types = {"ConfigurationCount", "TuningDuration",
                                          "ConfigurationFraction"};
  constexpr const char* kKeys[] = {"budget", "time_s", "fraction"};
  for (const JsonField& budget : root.Items("Budget")) {
    budget.AllowOnly("Type BudgetValue");
    const JsonField type = budget.Require("Type"), value = budget.Require("BudgetValue");
    const size_t index = type.where().Blame([&] { return FindName("budget", type.Text(), types); });
    manifest.Set(kKeys[index], fmt::format("{}", value.Number()), value.where());
  }
}

ManifestText Translate(const TextFile& file, const std::string& file_name, const fs::path& folder) {
  const JsonNode document = ParseT1(file, file_name);
  const JsonField root(document, file_name);
  const T1Space space(root);
  const JsonField kernel = root.Require("KernelSpecification");
  const JsonField name = kernel.Require("KernelName");
  ManifestText manifest, arguments_text;
  ReviewT1(root, kernel, manifest);
  // The top-level keys come first, but the dtype is known only from the arguments.
  const std::string dtype = WriteT1Arguments(kernel, space, arguments_text).dtype;
  manifest.Set("name", Quoted(name.Text()), name.where());
  manifest.Set("shape", "[]", kernel.where());
  manifest.Set("dtypes", TomlStrings({dtype}), kernel.where());
  manifest.Set("reference", Quoted("default"), kernel.where());
  WriteT1Search(root, manifest);
  WriteT1Kernel(kernel, space, WriteT1Arguments(kernel, space, manifest), folder, manifest);
  return manifest;
}

}  // namespace

bool IsT1File(const std::string& name) {
  std::error_code ignored;
  if (!fs::is_regular_file(name, ignored) || name.ends_with(".toml")) return false;
  if (std::ranges::count(BuiltinTemplateNames(), Lower(name)) > 0) return false;
  return Lower(name).ends_with(".json") || Trim(TextFile::Read(name).text).starts_with('{');
}

Kernel ReadT1Space(const fs::path& file) {
  return WithinMemory(file, [&] {
    const JsonNode document = ParseT1(TextFile::Read(file), file);
    return T1Space(JsonField(document, file)).ToKernel();
  });
}

ManifestText TranslateT1(const fs::path& file, const fs::path& destination) {
  const fs::path folder = fs::proximate(fs::absolute(file).parent_path(), destination);
  return WithinMemory(file, [&] { return Translate(TextFile::Read(file), file, folder); });
}

Template OpenTemplate(const std::string& name) {
  if (!IsT1File(name)) return LoadTemplate(name);
  // Read through the folder, which then notices when the file changes.
  const fs::path file = name;
  SourceFolder folder = SourceFolder::OnDisk(file.parent_path());
  ManifestText manifest = WithinMemory(name, [&] {
    folder.Read(file.filename());
    return Translate(TextFile::Read(file), name, "");
  });
  if (!manifest.refusals.empty()) throw Error(manifest.refusals.front());

  Template source =
      ReadManifest(std::move(folder), file.filename(), manifest.text, manifest.origins);
  source.notes.insert(source.notes.end(), manifest.notes.begin(), manifest.notes.end());
  return source;
}

}  // namespace warptune
