#pragma once

#include <string_view>

#include "base/files.h"

namespace warptune {

// One of any number of exclusive locks that share a file, which stays empty. It excludes other
// threads as it does other processes, and never outlives its process.
class NamedLock {
 public:
  // Creates the file if need be, and takes nothing yet. Throws if the file cannot be written.
  NamedLock(const fs::path& file, std::string_view name);
  NamedLock(const NamedLock&) = delete;

  // Unlocks at once, even if a fork has copied the descriptor meanwhile.
  ~NamedLock() { Set(false); }

  // False if another holds it.
  bool TryLock();

 private:
  bool Set(bool locked);

  fs::path path_;
  UniqueFd file_;
  int64_t offset_;  // of the byte that stands for the name
};

}  // namespace warptune
