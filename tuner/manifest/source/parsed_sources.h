#pragma once

#include <list>
#include <string>

#include "tuner/manifest/source/declarations.h"
#include "tuner/manifest/sources.h"

namespace warptune::source {

// A snapshot's files as tokens, and its author's own files as declarations too. The snapshot must
// outlive it.
class ParsedSources {
 public:
  struct File {
    std::string name;
    std::string_view text;
    TokenizedFile tokens;
    bool is_builtin = false;
    // It is the main file, or is included between the declarations of such a file; it is no part of
    // a large library; and its declarations could be read.
    bool is_own = false;
    std::vector<Declaration> declarations;
  };

  explicit ParsedSources(const Snapshot& snapshot);
  ParsedSources(const ParsedSources&) = delete;

  const std::list<File>& files() const { return files_; }
  const Macros& macros() const { return macros_; }

  // Whether the snapshot has a file, of its author's or a library's, that `header` could name.
  bool Holds(const File& includer, std::string_view header) const;

 private:
  std::vector<std::string> PathsFor(const File& includer, std::string_view header) const;
  void ReadOwnFiles();

  const Snapshot& snapshot_;
  std::list<File> files_;
  Macros macros_;
};

}  // namespace warptune::source
