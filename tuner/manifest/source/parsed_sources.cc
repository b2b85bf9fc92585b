#include "tuner/manifest/source/parsed_sources.h"

#include <algorithm>

namespace warptune::source {
namespace {

// With more files than this, the folders on the search path are taken to hold libraries.
constexpr size_t kMostOwnFiles = 32;

bool IsBetweenDeclarations(const Directive& directive, const ParsedSources::File& file) {
  const Token* const next = file.tokens.code.data() + directive.position;
  const auto after = std::ranges::lower_bound(
      file.declarations, next, {}, [](const Declaration& each) { return each.tokens.data(); });
  return after == file.declarations.begin() || &std::prev(after)->tokens.back() < next;
}

}  // namespace

ParsedSources::ParsedSources(const Snapshot& snapshot) : snapshot_(snapshot) {
  for (const auto* some : {&snapshot.files, &snapshot.builtin}) {
    for (const auto& [name, text] : *some) {
      files_.push_back({name, text, TokenizedFile::Of(text), some == &snapshot.builtin});
      macros_.Add(files_.back().tokens);
    }
  }
  ReadOwnFiles();
}

bool ParsedSources::Holds(const File& includer, std::string_view header) const {
  return std::ranges::any_of(PathsFor(includer, header), [&](const std::string& path) {
    return snapshot_.files.contains(path);
  });
}

// The first is beside the includer.
std::vector<std::string> ParsedSources::PathsFor(const File& includer,
                                                 std::string_view header) const {
  std::vector<std::string> paths = {
      (fs::path(includer.name).parent_path() / header).lexically_normal()};
  for (const std::string& folder : snapshot_.search_dirs) {
    paths.push_back((fs::path(folder) / header).lexically_normal());
  }
  return paths;
}

void ParsedSources::ReadOwnFiles() {
  std::map<std::string, File*> unread;
  for (File& file : files_) {
    if (!file.is_builtin) unread[file.name] = &file;
  }
  const Words whole_macros = WholeMacros(macros_);
  for (std::vector<std::string> pending = {snapshot_.main}; !pending.empty();) {
    const auto entry = unread.extract(pending.back());
    pending.pop_back();
    if (entry.empty()) continue;
    File& file = *entry.mapped();
    auto declarations = ReadDeclarations(file.tokens.code, whole_macros);
    if (!declarations) continue;
    file.is_own = true;
    file.declarations = std::move(*declarations);
    for (const Directive& directive : file.tokens.directives) {
      if (directive.Header().empty() || !IsBetweenDeclarations(directive, file)) continue;
      std::vector<std::string> paths = PathsFor(file, directive.Header());
      if (snapshot_.files.size() > kMostOwnFiles) paths.resize(1);
      pending.insert(pending.end(), paths.begin(), paths.end());
    }
  }
}

}  // namespace warptune::source
