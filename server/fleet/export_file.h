#pragma once

#include <string>

#include "tuner/formats/gzip_file.h"
#include "warptune/v1/fleet.pb.h"

// warptune's own file of facts, as docs/formats.md specifies it: a first line, and then pages in
// frames whose checksums are chained. Both ends hold one page at a time.
namespace warptune {

class ExportWriter {
 public:
  ExportWriter(fs::path path, bool gzipped);

  void Add(const v1::Page& page);

  // Without this, the file reads as truncated.
  void Finish();

 private:
  void WriteFrame(std::string_view payload);

  GzipWriter file_;
  std::string checksum_;
};

// Whatever is wrong with the file is InvalidInput, under its `name`.
class ExportReader {
 public:
  // Whether a file, gzipped or not, starts as an export of any version does.
  static bool Recognises(const fs::path& path);

  ExportReader(const fs::path& path, std::string name);

  // The next page's bytes, once their checksum holds. They are empty at the end.
  const std::string& Next();

 private:
  std::string Read(size_t count);
  Error Damaged() const;

  std::string name_;
  GzipReader file_;
  std::string checksum_;
  std::string payload_;
};

}  // namespace warptune
