#pragma once

#include <new>
#include <optional>
#include <string>

#include "base/files.h"

// Reading what others wrote, which may be of any size or endless. docs/limits.md lists the limits.
namespace warptune {

// For whatever people write: manifests, sources, settings, credentials.
inline constexpr size_t kMaxDocumentBytes = 16 << 20;

Error TooLarge(const std::string& name, size_t max_bytes);

// As ReadFile, but throws InvalidInput for a longer file, without reading it.
std::optional<std::string> ReadFileUpTo(const fs::path& path, size_t max_bytes);

// Runs `read`. Input that is within its limits may still be too much for a process under a cap.
template <class Read>
auto WithinMemory(const std::string& name, const Read& read) {
  try {
    return read();
  } catch (const std::bad_alloc&) {
    throw InvalidInput("{} is too large for the memory that this process may use", name);
  }
}

}  // namespace warptune
