#include "sweep/sources.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "server/query.h"
#include "sweep/hub.h"
#include "tuner/formats/text_file.h"

namespace warptune {
namespace {

constexpr size_t kMaxSweepFileBytes = 64 << 20;

// A pipe has no name to go by. Then it is TOML if its first line opens a table or sets a key.
bool IsSweepToml(const fs::path& path, std::string_view text) {
  const std::string extension = Lower(path.extension().native());
  if (extension == ".toml") return true;
  if (extension == ".csv" || extension == ".tsv") return false;
  for (const std::string& line : Split(text.substr(0, 1 << 20), "\n")) {
    if (line.starts_with('#') || Lower(line).starts_with("sep=")) continue;
    const size_t equals = line.find('=');
    return line.starts_with('[') ||
           (equals != std::string::npos && IsIdentifier(Trim(line.substr(0, equals))));
  }
  return false;
}

bool IsModelConfig(const fs::path& path, std::string_view text) {
  return Lower(path.extension().native()) == ".json" || Trim(text).starts_with('{');
}

std::vector<SweepItem> ReadModelSweep(std::string_view config, const std::string& file,
                                      const v1::Query& settings, const ModelUse& use,
                                      const SweepNotes& note) {
  const Transformer model = WithinMemory(
      file, [&] { return ReadTransformer(config, file, std::max<int64_t>(use.ranks, 1)); });
  for (const std::string& text : model.notes) note(fmt::format("{}: {}", file, text));
  return ListModelItems(model, use, settings);
}

}  // namespace

std::vector<SweepItem> ReadSweep(const std::string& name, const v1::Query& defaults,
                                 const ModelUse& use, Api& api, const SweepNotes& note) {
  if (IsHubName(name)) {
    return ReadModelSweep(ReadHubConfig(name).text, name + "/config.json", defaults, use, note);
  }
  std::error_code ignored;
  fs::path path = name;
  if (fs::is_directory(path, ignored)) path /= "config.json";
  const TextFile file = TextFile::Read(path, kMaxSweepFileBytes);
  if (file.cut_short) throw InvalidInput("{} ends early", path.native());
  if (IsModelConfig(path, file.text)) return ReadModelSweep(file.text, path, defaults, use, note);
  if (use.is_given()) throw ModelUse::Misplaced();

  TemplateFinder templates(api, fs::is_regular_file(path, ignored) ? path.parent_path() : "");
  std::vector<SweepItem> items = WithinMemory(path, [&] {
    return IsSweepToml(path, file.text)
               ? ReadSweepToml(file.text, path, defaults, templates)
               : ReadShapeTable(file.text, path, defaults, templates, note);
  });
  if (items.empty()) throw InvalidInput("{} lists no problem", path.native());
  return items;
}

std::vector<SweepItem> ListMissedItems(const std::string& template_name, Api& api,
                                       const SweepNotes& note) {
  TemplateFinder templates(api, "");
  std::vector<SweepItem> items;
  std::set<std::string> unknown, functions;
  v1::ListMissesRequest request;
  request.set_one_per_bucket(true);
  const v1::ListMissesResponse listed = api.ListMisses(request);
  std::string wanted = template_name;
  if (wanted.find('/') != std::string::npos) {
    v1::ListTemplatesRequest at_path;
    at_path.set_template_path(fs::absolute(wanted));
    wanted = api.ListTemplates(at_path).templates(0).name();
  }
  for (const v1::Miss& miss : listed.misses()) {
    const std::string& name = miss.context().template_name();
    if (!wanted.empty() && Lower(wanted) != Lower(name)) continue;
    const bool installed =
        std::ranges::count(templates.Installed(), name, &v1::TemplateSummary::name) > 0;
    if (const std::optional<v1::Query> query = QueryOf(miss, installed); !query) {
      (miss.context().function() ? functions : unknown).insert(name);
    } else if (items.size() < kMaxSweepItems) {
      SweepItem& item = items.emplace_back(SweepItem{.device_key = miss.context().device_key()});
      *item.request.mutable_query() = *query;
    }
  }
  if (!unknown.empty())
    note("left out the misses of templates not installed here: " + Join(unknown));
  if (!functions.empty())
    note("left out the misses of functions, which their own programs tune: " + Join(functions));
  return items;
}

}  // namespace warptune
