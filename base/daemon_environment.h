#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/home.h"

namespace warptune {

// The variables that a daemon on demand is started with, and which of them change its answers.
class DaemonEnvironment {
 public:
  using Variables = std::map<std::string, std::string>;
  using FileStamps = std::map<fs::path, std::string>;

  // This process's variables as they are now. `overrides` are NAME=value pairs, and a NAME alone is
  // removed. Relative paths become absolute, since a daemon runs in the root directory.
  explicit DaemonEnvironment(const std::vector<std::string>& overrides = {});

  const Variables& all() const { return all_; }

  // Those that change a daemon's answers. PATH is not one: what it leads to is among the files.
  Variables Significant() const;

  // The files that change its answers: the program, the home's settings, the host's compilers, and
  // the libraries and folders that variables name. Some may not exist.
  std::vector<fs::path> Files(const Home& home, const fs::path& program) const;

  // For each file that exists, a text that changes when it is edited or replaced.
  static FileStamps Stamp(const std::vector<fs::path>& files);

 private:
  std::string Get(const std::string& name, const std::string& if_unset = "") const;

  Variables all_;
};

bool IsProgram(const fs::path& path);

}  // namespace warptune
