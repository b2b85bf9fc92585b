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

std::string T1Path(const std::string& name) {
  return name.substr(
      0, name.size() - (name.ends_with(kUnverifiedSuffix) ? kUnverifiedSuffix.size() : 0));
}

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
  translation.NoteUnknownKeys(general,
                              "FormatVersion BenchmarkName LoggingLevel TimeUnit OutputFile "
                              "OutputFormat Objective Minimize");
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
  translation.NoteUnknownKeys(root,
                              "General ConfigurationSpace KernelSpecification Search Budget "
                              "BenchmarkConfig verification $schema");
  translation.RefuseUnknownKeys(
      kernel,
      "Language KernelName KernelTypeNames KernelFile CompilerOptions GlobalSize GlobalSizeType "
      "LocalSize "
      "ProblemSize GridDivX GridDivY GridDivZ SharedMemory Arguments ReferenceArguments Device "
      "Profiling SimulationInput Stream Misc BenchmarkName");
  // Passing over these would change what is computed, or what is checked.
  for (const char* key : {"TuningParameters", "Conditions", "Arguments", "ReferenceArguments"}) {
    if (const auto stray = root.Find(key); AsksFor(stray)) {
      translation.Refuse(*stray, "belongs in ConfigurationSpace or KernelSpecification");
    }
  }
  if (const auto general = root.Find("General")) {
    translation.Attempt([&] { ReviewGeneral(*general, translation); });
  }
  if (const auto language = kernel.Find("Language");
      language && !IsOneOf(language->Text(), "cuda hip")) {
    translation.Refuse(
        *language, fmt::format("'{}' is not supported; kernels are CUDA or HIP", language->Text()));
  }

  const auto note = [&](const std::optional<Field>& field, const char* reason) {
    if (AsksFor(field)) translation.Note(*field, fmt::format("is not used; {}", reason));
  };
  note(kernel.Find("Device"), "--device chooses the device");
  note(kernel.Find("Profiling"), "warptune reads no hardware counters");
  note(kernel.Find("SimulationInput"), "kernels are really run, and `warptune replay` simulates");
  note(kernel.Find("Stream"), "warptune times on a stream of its own");
  note(kernel.Find("Misc"), "it is for another tuner");
  note(root.Find("BenchmarkConfig"), "it is for another tuner");
  note(root.Find("verification"), "warptune runs no reference program");
}

void AddT1Strategy(const Field& search, DocumentNode& table, Translation& translation) {
  translation.NoteUnknownKeys(search, "Name Attributes");
  const std::string name = search.Text("Name");
  if (IsOneOf(name, "deterministic brute_force bruteforce exhaustive")) {
    table.Add("strategy", "exhaustive", search.where());
  } else if (IsOneOf(name, "random random_sample")) {
    table.Add("strategy", "random", search.where());
  } else if (!name.empty()) {
    translation.Note(search.Require("Name"),
                     fmt::format("warptune has no '{}', and uses its own search", name));
  }
  if (const auto attributes = search.Find("Attributes"); AsksFor(attributes)) {
    translation.Note(*attributes, "are for another tuner, and are not used");
  }
}

void AddT1Budget(const Field& budget, DocumentNode& table, Translation& translation) {
  const std::vector<std::string> types = {"ConfigurationCount", "TuningDuration",
                                          "ConfigurationFraction"};
  constexpr const char* kKeys[] = {"budget", "time_s", "fraction"};
  translation.NoteUnknownKeys(budget, "Type BudgetValue");
  const Field type = budget.Require("Type"), value = budget.Require("BudgetValue");
  const size_t index = type.where().Blame([&] { return FindName("budget", type.Text(), types); });
  if (value.TextAsNumber() <= 0) throw value.where().Complain("expected a positive number");
  if (std::ranges::count(table.children, kKeys[index], &DocumentNode::key) > 0) {
    throw value.where().Complain("is given twice");
  }
  table.Add(kKeys[index], value.TextAsValue(), value.where());
}

void AddT1Search(const Field& root, Translation& translation) {
  DocumentNode table(DocumentNode::Kind::kTable);
  if (const auto search = root.Find("Search")) {
    translation.Attempt([&] { AddT1Strategy(*search, table, translation); });
  }
  for (const Field& budget : root.Items("Budget")) {
    if (AsksFor(budget)) translation.Attempt([&] { AddT1Budget(budget, table, translation); });
  }
  if (!table.children.empty()) translation.manifest.Add("search", std::move(table), root.where());
}

// Paths in the manifest start with `folder`.
Translation Translate(const fs::path& file, const fs::path& folder, T1Outputs outputs) {
  const Field root = ParseT1(file);
  Translation translation;
  const T1Space space(root, translation);
  const Field kernel = root.Require("KernelSpecification");
  translation.where = kernel.where();
  ReviewT1(root, kernel, translation);
  // Under another name, unverified results are never served for verified ones, nor outdate them.
  const std::string name = T1KernelName(kernel);
  translation.manifest.Add("name", outputs == T1Outputs::kVerified ? name : name + "_unverified",
                           kernel.Require("KernelName").where());
  translation.manifest.Add("shape", Value(Value::List()));
  AddT1Search(root, translation);
  const auto passed = AddT1Arguments(kernel, space, folder, outputs, translation);
  AddT1Kernel(kernel, space, passed, folder, translation);
  return translation;
}

}  // namespace

bool IsT1File(const std::string& name) {
  const std::string file = T1Path(name);
  std::error_code ignored;
  if (!fs::is_regular_file(file, ignored) || file.ends_with(".toml")) return false;
  if (std::ranges::count(BuiltinTemplateNames(), Lower(file)) > 0) return false;
  return Lower(file).ends_with(".json") || Trim(TextFile::Read(file).text).starts_with('{');
}

SpaceSpec ReadT1Space(const std::string& name) {
  const fs::path file = T1Path(name);
  return WithinMemory(file, [&] {
    Translation translation;
    const T1Space space(ParseT1(file), translation);
    translation.RequireWhole();
    return space.ToKernel();
  });
}

Translation TranslateT1(const fs::path& file, const fs::path& destination, T1Outputs outputs) {
  const fs::path folder = fs::proximate(fs::absolute(file).parent_path(), destination);
  return WithinMemory(file, [&] { return Translate(file, folder, outputs); });
}

Template OpenTemplate(const std::string& name) {
  if (!IsT1File(name)) return LoadTemplate(name);
  const fs::path file = T1Path(name);
  const auto outputs = file == name ? T1Outputs::kVerified : T1Outputs::kUnverified;
  SourceFolder folder = SourceFolder::OnDisk(file.parent_path());
  folder.Read(file.filename());  // so that it notices when the file changes
  return WithinMemory(name, [&] {
    Translation translation = Translate(file, "", outputs);
    translation.RequireWhole();
    Template source =
        ReadManifest(std::move(folder), Field(std::move(translation.manifest), translation.where));
    if (outputs == T1Outputs::kVerified) {
      source.notes.emplace_back(
          "if the parameters are meant to change the outputs, --unverified compares none");
    }
    source.notes.insert(source.notes.end(), translation.notes.begin(), translation.notes.end());
    return source;
  });
}

}  // namespace warptune
