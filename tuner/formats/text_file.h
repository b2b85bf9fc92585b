#pragma once

#include <string>
#include <string_view>

#include "base/input.h"

namespace warptune {

struct TextFile {
  std::string text;        // with LF for line ends, and no byte order mark
  bool cut_short = false;  // its gzip stream ended early

  // Reads a file or a pipe, gzipped or not, in UTF-8 or UTF-16. Throws InvalidInput, also if it
  // has over `max_bytes`, packed or unpacked.
  static TextFile Read(const fs::path& path, size_t max_bytes = kMaxDocumentBytes);
};

// `bytes` start with a byte order mark. Half of a surrogate pair becomes U+FFFD.
std::string FromUtf16(std::string bytes);

// In double quotes, as both JSON and TOML read it.
std::string Quoted(std::string_view text);

}  // namespace warptune
