#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace warptune {

// The folder that a template's files are read from, on disk or inside the program.
class SourceFolder {
 public:
  static SourceFolder OnDisk(fs::path folder) { return {std::move(folder), false}; }
  static SourceFolder Builtin(const std::string& name) { return {name, true}; }

  // `name` is relative to the folder, or absolute.
  std::optional<std::string> Read(const fs::path& name);

  // The absolute path of a file on disk that counts as read, though it may be too large for that.
  fs::path Locate(const fs::path& name);

  // The files in and below `subfolder`.
  std::vector<fs::path> Files(const fs::path& subfolder);

  bool HasFolder(const fs::path& name) const;

  // How messages name a file.
  std::string Display(const fs::path& name) const;

  // Whether any file that was read or looked for may be different now. It costs a stat for each.
  bool Changed() const;

 private:
  SourceFolder(fs::path folder, bool builtin) : folder_(std::move(folder)), builtin_(builtin) {}

  void Watch(const fs::path& path);

  fs::path folder_;
  bool builtin_;
  std::map<fs::path, int64_t> changed_ns_;
};

// A kernel's source with every file that it or its flags could make a compiler read, but for the
// toolchain's own. So a build's key is known before it starts. The build sees these copies, except
// of files that are named by absolute paths.
struct Snapshot {
  std::string main;                              // a key of `files`; empty if there is none
  std::vector<std::string> include_dirs;         // relative to the manifest
  std::vector<std::string> search_dirs;          // those, and the folders that flags name
  std::map<std::string, std::string> files;      // by path from the manifest
  std::map<std::string, std::string> builtin;    // by path from templates/include
  std::map<std::string, std::string> data;       // likewise from the manifest; they are not text
  std::map<std::string, std::string> originals;  // the digest of each file with an absolute path
  bool has_relative_paths = false;               // that a compiler takes from its working directory
  std::string digest;

  // Follows every #include, whatever the conditions around it. Nothing if `main` is missing.
  // `implied` are headers in templates/include that the generated text includes, after the prelude.
  static std::optional<Snapshot> Take(SourceFolder& folder, const std::string& main,
                                      const std::vector<std::string>& include_dirs,
                                      const std::vector<std::string>& implied = {},
                                      const std::vector<std::string>& flags = {});

  // Of one header in templates/include.
  static Snapshot OfBuiltinHeader(const std::string& name);
};

// The folders in templates/.
std::vector<std::string> BuiltinTemplateNames();

}  // namespace warptune
