#include "tuner/manifest/sources.h"

#include <sys/stat.h>

#include <algorithm>
#include <chrono>

#include "base/digest.h"
#include "base/input.h"
#include "base/text.h"
#include "templates/builtin.h"
#include "tuner/manifest/mentions.h"
#include "tuner/manifest/source/system_headers.h"

namespace warptune {
namespace {

constexpr size_t kMaxSnapshotFiles = 4096;
constexpr size_t kMaxSnapshotBytes = 256 << 20;

std::optional<std::string> ReadBuiltin(const fs::path& path) {
  const fs::path normal = path.lexically_normal();
  for (const BuiltinFile& file : BuiltinFiles()) {
    if (file.path == normal.native()) return std::string(file.contents);
  }
  return std::nullopt;
}

// Unlike the modification time, this cannot be set back. 0 if the file is missing.
int64_t StatusChangeNs(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return 0;
  return status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec;
}

// In a build's copy of the tree there are no links, but an absolute path may pass through one.
fs::path NormalName(const fs::path& path) {
  if (path.is_relative() || std::count(path.begin(), path.end(), "..") == 0) {
    return path.lexically_normal();
  }
  std::error_code ignored;
  return fs::weakly_canonical(path.parent_path(), ignored) / path.filename();
}

class IncludeScanner {
 public:
  IncludeScanner(SourceFolder& folder, Snapshot& snapshot)
      : folder_(folder), snapshot_(snapshot), search_dirs_(snapshot.search_dirs) {
    search_dirs_ = snapshot.include_dirs;
  }

  // Call it before the rest, since flags add to the search path.
  void AddFlags(const std::vector<std::string>& flags) {
    Mentions found = Mentions::InFlags(flags, [&](const auto& name) { return folder_.Read(name); });
    for (const std::string& dir : found.folders) {
      if (std::ranges::count(search_dirs_, dir) == 0) search_dirs_.push_back(dir);
      snapshot_.has_relative_paths |= fs::path(dir).is_relative();
    }
    for (const Mentions::Header& header : found.headers) {
      snapshot_.has_relative_paths |= fs::path(header.name).is_relative();
    }
    Follow(std::move(found), {});
  }

  bool Add(const fs::path& path, bool builtin) {
    const fs::path name = NormalName(path);
    auto& files = builtin ? snapshot_.builtin : snapshot_.files;
    if (files.contains(name)) return true;
    std::optional<std::string> text = builtin ? ReadBuiltin("include" / name) : folder_.Read(name);
    if (!text) return false;
    Count(name, *text, files.size());
    if (text->starts_with("\xef\xbb\xbf")) text->erase(0, 3);
    std::erase(*text, '\r');
    Follow(Mentions::InSource(files[name] = std::move(*text)), {name.parent_path(), builtin});
    return true;
  }

  // Call it last. What it adds may define more macros, so it goes on until it finds nothing new.
  void AddComputedIncludes() {
    for (size_t known = 0; !computed_.empty() && known != snapshot_.files.size();) {
      known = snapshot_.files.size();
      const ComputedNames names = ComputedNames::Of(computed_, macros_);
      for (const Place& place : std::set(computing_places_)) {
        for (const auto* some : {&names.literals, &names.pieces}) {
          for (const std::string& name : *some) Find({name, true, true}, place);
        }
        if (names.assembled) AddAllHeaders(names, place);
      }
    }
  }

 private:
  // The folder of a file that names others.
  struct Place {
    fs::path folder;
    bool builtin = false;

    auto operator<=>(const Place&) const = default;
  };

  void Count(const fs::path& name, const std::string& contents, size_t files_so_far) {
    if (files_so_far == kMaxSnapshotFiles) {
      throw InvalidInput("the source includes over {} files", kMaxSnapshotFiles);
    }
    bytes_ += contents.size();
    if (bytes_ > kMaxSnapshotBytes)
      throw TooLarge("the source with its headers", kMaxSnapshotBytes);
    if (name.is_absolute()) snapshot_.originals[name] = Digest(contents);
  }

  void Follow(Mentions found, const Place& place) {
    macros_.merge(found.macros);
    if (!found.computed.empty()) computing_places_.insert(place);
    computed_.insert(computed_.end(), found.computed.begin(), found.computed.end());
    for (const Mentions::Header& header : found.headers) Find(header, place);
    for (const std::string& name : found.data) {
      AddData(name);
      AddData(place.folder / name);
      for (const std::string& dir : search_dirs_) AddData(fs::path(dir) / name);
    }
  }

  // What is found nowhere is a system header, or will be the compiler's error. Compilers order the
  // folders of their flags in different ways, so a match in any of them counts.
  void Find(const Mentions::Header& header, const Place& place) {
    const fs::path name = header.name;
    if (name.is_absolute()) {
      Add(name, false);
      return;
    }
    if (header.quoted && Add(place.folder / name, place.builtin) && !header.next) return;
    bool found = false;
    for (const std::string& dir : search_dirs_) found |= Add(dir / name, false);
    if (!Add(name, true) && !found) AddStandIn(header.name);
  }

  void AddStandIn(const std::string& name) {
    std::optional<std::string> text = StandInFor(name);
    if (!text) return;
    const auto [entry, fresh] = snapshot_.builtin.emplace(name, std::move(*text));
    if (fresh) Follow(Mentions::InSource(entry->second), {{}, true});
  }

  void AddData(const fs::path& path) {
    const fs::path name = NormalName(path);
    if (snapshot_.data.contains(name)) return;
    std::optional<std::string> contents = folder_.Read(name);
    if (!contents) return;
    Count(name, *contents, snapshot_.data.size());
    snapshot_.data[name] = std::move(*contents);
    snapshot_.has_relative_paths |= name.is_relative();
  }

  // A name that is put together could be any header's on the search path, or in a folder that one
  // of its pieces leads to.
  void AddAllHeaders(const ComputedNames& names, const Place& place) {
    std::set<fs::path> dirs(search_dirs_.begin(), search_dirs_.end());
    dirs.insert(".");
    std::set<fs::path> endings;
    for (const fs::path piece : names.pieces) {
      if (piece.has_extension()) endings.insert(piece.extension());
      if (piece.is_relative() && *piece.begin() != "..") continue;
      fs::path dir = NormalName(place.folder / piece);
      while (dir.has_relative_path() && !folder_.HasFolder(dir)) dir = dir.parent_path();
      if (dir.has_relative_path() && !snapshot_.files.contains(NormalName(place.folder / piece))) {
        dirs.insert(dir);
      }
    }
    for (const fs::path& dir : dirs) {
      for (const fs::path& file : folder_.Files(dir)) {
        if (HasHeaderEnding(file.native()) || endings.contains(file.extension())) Add(file, false);
      }
    }
  }

  SourceFolder& folder_;
  Snapshot& snapshot_;
  std::vector<std::string>& search_dirs_;
  size_t bytes_ = 0;
  MacroBodies macros_;
  std::vector<std::string> computed_;
  std::set<Place> computing_places_;
};

void Seal(Snapshot& snapshot) {
  KeyBuilder key;
  key.Add("main", snapshot.main).AddEach("include_dir", snapshot.include_dirs);
  for (const auto& [name, text] : snapshot.files) key.Add("file", name).Add("text", text);
  for (const auto& [name, text] : snapshot.builtin) key.Add("builtin", name).Add("text", text);
  for (const auto& [name, bytes] : snapshot.data) key.Add("data", name).Add("bytes", bytes);
  snapshot.digest = key.Finish();
}

}  // namespace

std::optional<std::string> SourceFolder::Read(const fs::path& name) {
  const fs::path path = folder_ / name;
  if (builtin_) return ReadBuiltin(path);
  Watch(path);
  return ReadFileUpTo(path, kMaxDocumentBytes);
}

fs::path SourceFolder::Locate(const fs::path& name) {
  Watch(folder_ / name);
  return fs::absolute(folder_ / name);
}

std::vector<fs::path> SourceFolder::Files(const fs::path& subfolder) {
  const fs::path root = (folder_ / subfolder / "").lexically_normal();
  std::vector<fs::path> files;
  const auto add = [&](const fs::path& path) {
    files.push_back(subfolder / path.lexically_relative(root));
  };
  if (builtin_) {
    for (const BuiltinFile& file : BuiltinFiles()) {
      if (file.path.starts_with(root.native())) add(file.path);
    }
    return files;
  }
  Watch(root);
  std::error_code ignored;
  for (const auto& entry : fs::recursive_directory_iterator(
           root, fs::directory_options::skip_permission_denied, ignored)) {
    entry.is_directory() ? Watch(entry) : add(entry);
  }
  return files;
}

bool SourceFolder::HasFolder(const fs::path& name) const {
  std::error_code ignored;
  return !builtin_ && fs::is_directory(folder_ / name, ignored);
}

std::string SourceFolder::Display(const fs::path& name) const { return folder_ / name; }

void SourceFolder::Watch(const fs::path& path) {
  // File times are coarse, so a file this fresh could change again and keep its time.
  constexpr auto kGranularity = std::chrono::milliseconds(20);
  const auto changed = std::chrono::nanoseconds(StatusChangeNs(path));
  const bool fresh = std::chrono::system_clock::now().time_since_epoch() - changed < kGranularity;
  changed_ns_.emplace(path, fresh ? -1 : changed.count());
}

bool SourceFolder::Changed() const {
  return std::ranges::any_of(
      changed_ns_, [](const auto& entry) { return StatusChangeNs(entry.first) != entry.second; });
}

std::optional<Snapshot> Snapshot::Take(SourceFolder& folder, const std::string& main,
                                       const std::vector<std::string>& include_dirs,
                                       const std::vector<std::string>& implied,
                                       const std::vector<std::string>& flags) {
  Snapshot snapshot{.main = fs::path(main).lexically_normal(), .include_dirs = include_dirs};
  IncludeScanner scanner(folder, snapshot);
  scanner.AddFlags(flags);
  scanner.Add("warptune/prelude.cuh", true);
  for (const std::string& header : implied) scanner.Add(header, true);
  if (!scanner.Add(main, false)) return std::nullopt;
  scanner.AddComputedIncludes();
  Seal(snapshot);
  return snapshot;
}

Snapshot Snapshot::OfBuiltinHeader(const std::string& name) {
  Snapshot snapshot;
  SourceFolder folder = SourceFolder::Builtin("include");
  IncludeScanner(folder, snapshot).Add(name, true);
  Seal(snapshot);
  return snapshot;
}

std::vector<std::string> BuiltinTemplateNames() {
  std::vector<std::string> names;
  for (const BuiltinFile& file : BuiltinFiles()) {
    const fs::path path = file.path;
    if (path.filename() == "template.toml") names.push_back(path.parent_path());
  }
  return names;
}

}  // namespace warptune
