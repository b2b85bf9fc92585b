#include "tuner/formats/t1.h"

#include <algorithm>

#include "base/text.h"
#include "tuner/formats/json.h"
#include "tuner/formats/objective.h"
#include "tuner/formats/t1_kernel.h"
#include "tuner/formats/text_file.h"
#include "tuner/manifest/problem.h"

namespace warptune {
namespace {

Field ParseT1(const fs::path& file) {
  const std::string text = TextFile::Read(file).text;
  Field root = ParseJson(text, file);
  if (!root.node().complete) {
    throw Location{file, static_cast<int>(std::ranges::count(text, '\n')) + 1}.Complain(
        "the file ends before its JSON does");
  }
  return root;
}

bool IsOneOf(const std::string& word, std::string_view words) {
  return std::ranges::count(Split(words, " "), Lower(word)) > 0;
}

// Whether the field asks for anything: it is not false, zero or empty.
bool AsksFor(const std::optional<Field>& field) {
  if (!field) return false;
  if (field->is_table()) return !field->Entries().empty();
  if (field->is_array()) return !field->Items().empty();
  return !field->Text().empty() && !IsOneOf(field->Text(), "0 false");
}

void ReviewGeneral(const Field& general, Translation& translation) {
  general.AllowOnly(
      Split("FormatVersion BenchmarkName LoggingLevel TimeUnit OutputFile OutputFormat Objective "
            "Minimize",
            " "));
  if (const auto file = general.Find("OutputFile"); AsksFor(file)) {
    translation.Note(*file, "results go to the database; `warptune export` writes them to a file");
  }
  const std::string objective = general.Text("Objective");
  const bool is_rate = IsRateObjective(objective);
  const auto minimize = general.Find("Minimize");
  if (!is_rate && !objective.empty() && !IsTimeObjective(objective)) {
    translation.Refuse(general.Require("Objective"),
                       fmt::format("'{}' is not supported; warptune minimises time", objective));
  } else if (minimize && minimize->TextAsBoolean() == is_rate) {
    translation.Refuse(*minimize, "asks for the slowest kernel; warptune minimises time");
  }
}

// The keys that have no part in the manifest.
void ReviewT1(const Field& root, const Field& kernel, Translation& translation) {
  root.AllowOnly(Split(
      "General ConfigurationSpace KernelSpecification Search Budget BenchmarkConfig verification "
      "$schema",
      " "));
  kernel.AllowOnly(Split(
      "Language KernelName KernelFile CompilerOptions GlobalSize GlobalSizeType LocalSize "
      "ProblemSize GridDivX GridDivY GridDivZ SharedMemory Arguments ReferenceArguments Device "
      "Profiling SimulationInput Stream Misc BenchmarkName",
      " "));
  if (const auto general = root.Find("General")) ReviewGeneral(*general, translation);
  if (const auto language = kernel.Find("Language");
      language && !IsOneOf(language->Text(), "cuda hip")) {
    translation.Refuse(
        *language, fmt::format("'{}' is not supported; kernels are CUDA or HIP", language->Text()));
  }

  const auto refuse = [&](const std::optional<Field>& field, const char* message) {
    if (AsksFor(field)) translation.Refuse(*field, message);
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

  const auto note = [&](const std::optional<Field>& field, const char* message) {
    if (AsksFor(field)) translation.Note(*field, message);
  };
  note(kernel.Find("Device"), "is not used; --device chooses the device");
  note(kernel.Find("Misc"), "is for another tuner, and is not used");
  note(root.Find("BenchmarkConfig"), "is for another tuner, and is not used");
}

void AddT1Search(const Field& root, Translation& translation) {
  if (!root.Find("Search") && !root.Find("Budget")) return;
  DocumentNode table(DocumentNode::Kind::kTable);
  if (const auto search = root.Find("Search")) {
    search->AllowOnly({"Name", "Attributes"});
    const Field name = search->Require("Name");
    if (IsOneOf(name.Text(), "deterministic brute_force bruteforce exhaustive")) {
      table.Add("strategy", "exhaustive", name.where());
    } else if (IsOneOf(name.Text(), "random random_sample")) {
      table.Add("strategy", "random", name.where());
    } else {
      translation.Note(name,
                       fmt::format("warptune has no '{}', and uses its own search", name.Text()));
    }
    if (const auto attributes = search->Find("Attributes"); AsksFor(attributes)) {
      translation.Note(*attributes, "are for another tuner, and are not used");
    }
  }
  const std::vector<std::string> types = {"ConfigurationCount", "TuningDuration",
                                          "ConfigurationFraction"};
  constexpr const char* kKeys[] = {"budget", "time_s", "fraction"};
  for (const Field& budget : root.Items("Budget")) {
    budget.AllowOnly({"Type", "BudgetValue"});
    const Field type = budget.Require("Type"), value = budget.Require("BudgetValue");
    const size_t index = type.where().Blame([&] { return FindName("budget", type.Text(), types); });
    value.TextAsNumber();  // It says what is wrong with one such as "1,5".
    table.Add(kKeys[index], value.TextAsValue(), value.where());
  }
  translation.manifest.Add("search", std::move(table), root.where());
}

// Paths in the manifest start with `folder`.
Translation Translate(const fs::path& file, const fs::path& folder) {
  const Field root = ParseT1(file);
  const T1Space space(root);
  const Field kernel = root.Require("KernelSpecification");
  const Field name = kernel.Require("KernelName");
  Translation translation{.where = kernel.where()};
  ReviewT1(root, kernel, translation);
  translation.manifest.Add("name", name.Text(), name.where());
  translation.manifest.Add("shape", Value(Value::List()));
  translation.manifest.Add("reference", "default");
  AddT1Search(root, translation);
  AddT1Kernel(kernel, space, AddT1Arguments(kernel, space, translation), folder, translation);
  return translation;
}

}  // namespace

bool IsT1File(const std::string& name) {
  std::error_code ignored;
  if (!fs::is_regular_file(name, ignored) || name.ends_with(".toml")) return false;
  if (std::ranges::count(BuiltinTemplateNames(), Lower(name)) > 0) return false;
  return Lower(name).ends_with(".json") || Trim(TextFile::Read(name).text).starts_with('{');
}

SpaceSpec ReadT1Space(const fs::path& file) {
  return WithinMemory(file, [&] { return T1Space(ParseT1(file)).ToKernel(); });
}

Translation TranslateT1(const fs::path& file, const fs::path& destination) {
  const fs::path folder = fs::proximate(fs::absolute(file).parent_path(), destination);
  return WithinMemory(file, [&] { return Translate(file, folder); });
}

Template OpenTemplate(const std::string& name) {
  if (!IsT1File(name)) return LoadTemplate(name);
  const fs::path file = name;
  SourceFolder folder = SourceFolder::OnDisk(file.parent_path());
  folder.Read(file.filename());  // so that it notices when the file changes
  return WithinMemory(name, [&] {
    auto [manifest, where, notes, refusals] = Translate(file, "");
    if (!refusals.empty()) throw Error(refusals.front());
    Template source = ReadManifest(std::move(folder), Field(std::move(manifest), where));
    source.notes.insert(source.notes.end(), notes.begin(), notes.end());
    return source;
  });
}

}  // namespace warptune
