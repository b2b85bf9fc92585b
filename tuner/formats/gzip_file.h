#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/files.h"

struct gzFile_s;

namespace warptune {

using GzipHandle = std::unique_ptr<gzFile_s, int (*)(gzFile_s*)>;

// Reads a file or a pipe, and unpacks it if it is gzipped.
class GzipReader {
 public:
  enum class State { kGood, kCutShort, kDamaged };

  // Throws InvalidInput, here and in Read(), if the system cannot read it.
  explicit GzipReader(fs::path path);

  // Fewer bytes at the end, and state() then says how it ended.
  std::string Read(size_t count);

  void Rewind();  // not of a pipe
  State state() const { return state_; }
  bool gzipped() const;

 private:
  fs::path path_;
  GzipHandle file_;
  State state_ = State::kGood;
};

// Writes a file, gzipped or plain. Throws a SystemError.
class GzipWriter {
 public:
  GzipWriter(fs::path path, bool gzipped);

  void Write(std::string_view bytes);

  // Only this shows that all was written.
  void Close();

 private:
  fs::path path_;
  GzipHandle file_;
};

}  // namespace warptune
