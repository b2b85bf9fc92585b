#include "server/catalog.h"

#include <algorithm>

#include "base/text.h"
#include "tuner/formats/t1.h"
#include "tuner/manifest/function.h"

namespace warptune {
namespace {

// Whether it can only name a visible subfolder.
bool IsPlainName(std::string_view name) {
  return !name.empty() && !name.starts_with('.') &&
         name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
}

bool HasManifest(const fs::path& folder) {
  std::error_code ignored;
  return fs::is_regular_file(folder / "template.toml", ignored);
}

}  // namespace

template <class Make>
std::shared_ptr<const Template> Catalog::GetOrMake(const std::string& key, const Make& make) {
  constexpr size_t kMaxLoaded = 256;
  std::shared_ptr<const Template> source;
  if (const std::lock_guard lock(mutex_); loaded_.contains(key)) source = loaded_[key];
  if (source && !source->folder.Changed()) return source;

  source = std::make_shared<const Template>(make());
  const std::lock_guard lock(mutex_);
  if (loaded_.size() >= kMaxLoaded) loaded_.clear();
  return loaded_[key] = source;
}

std::shared_ptr<const Template> Catalog::Get(const v1::Query& query) {
  if (!query.has_function()) return Get(query.template_name());
  // No path starts with a NUL.
  return GetOrMake('\0' + FunctionTemplateKey(query), [&] { return FunctionTemplate(query); });
}

std::shared_ptr<const Template> Catalog::Get(const std::string& name) {
  return GetOrMake(name, [&] { return Load(name); });
}

bool Catalog::IsInstalled(const std::string& name) const {
  return IsBuiltin(name) || !FolderOf(name).empty();
}

std::vector<std::string> Catalog::Names() {
  std::vector<std::string> names = builtin_;
  for (const fs::path& folder : Folders()) {
    if (FaultOf(folder).empty()) names.push_back(folder.filename());
  }
  return names;
}

std::vector<std::string> Catalog::Faults() {
  std::vector<std::string> faults;
  for (const fs::path& folder : Folders()) {
    if (std::string fault = FaultOf(folder); !fault.empty()) faults.push_back(std::move(fault));
  }
  return faults;
}

bool Catalog::IsBuiltin(const std::string& name) const {
  return std::ranges::count(builtin_, Lower(name)) > 0;
}

std::vector<fs::path> Catalog::Folders() const {
  std::vector<fs::path> folders;
  std::error_code ignored;
  for (const fs::path& folder : fs::directory_iterator(installed_, ignored)) {
    if (IsPlainName(folder.filename().native()) && HasManifest(folder)) folders.push_back(folder);
  }
  std::ranges::sort(folders);
  return folders;
}

fs::path Catalog::FolderOf(const std::string& name) const {
  if (installed_.empty() || !IsPlainName(name)) return {};
  if (fs::path folder = installed_ / name; HasManifest(folder)) return folder;
  for (const fs::path& folder : Folders()) {
    if (Lower(folder.filename().native()) == Lower(name)) return folder;
  }
  return {};
}

Template Catalog::Load(const std::string& name) const {
  if (IsBuiltin(name) || !IsPlainName(name)) return OpenTemplate(name);
  // Never a folder of the daemon's working directory, which is not its caller's.
  const fs::path folder = FolderOf(name);
  if (folder.empty()) {
    std::vector<std::string> known = builtin_;
    for (const fs::path& installed : Folders()) known.push_back(installed.filename());
    throw InvalidInput("no template, folder or file '{}'; {}", name, Suggest(name, known));
  }
  Template source = LoadTemplate(folder);
  // Facts and misses carry the manifest's name, and must lead back here.
  if (source.name != folder.filename()) {
    throw InvalidInput("{} holds the template '{}'; give the folder that name", folder.native(),
                       source.name);
  }
  return source;
}

std::string Catalog::FaultOf(const fs::path& folder) {
  if (IsBuiltin(folder.filename())) return folder.native() + " has a built-in template's name";
  try {
    Get(folder.filename());
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace warptune
