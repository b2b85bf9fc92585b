#include "tuner/formats/gzip_file.h"

#include <zlib.h>

#include <algorithm>

namespace warptune {

GzipReader::GzipReader(fs::path path)
    : path_(std::move(path)), file_(gzopen(path_.c_str(), "rbe"), gzclose) {
  if (!file_) throw InvalidInput("{}", SystemError("read", path_.native()).what());
}

std::string GzipReader::Read(size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(std::max(0, gzread(file_.get(), bytes.data(), count)));
  int status = Z_OK;
  gzerror(file_.get(), &status);  // zlib 1.3.2 tells of a missing end only once.
  if (status == Z_ERRNO) throw InvalidInput("{}", SystemError("read", path_.native()).what());
  if (status != Z_OK) state_ = status == Z_BUF_ERROR ? State::kCutShort : State::kDamaged;
  return bytes;
}

void GzipReader::Rewind() {
  gzrewind(file_.get());
  state_ = State::kGood;
}

bool GzipReader::gzipped() const { return gzdirect(file_.get()) == 0; }

// Level 1 is most of the gain at a third of the time, and "T" is no compression.
GzipWriter::GzipWriter(fs::path path, bool gzipped)
    : path_(std::move(path)), file_(gzopen(path_.c_str(), gzipped ? "wbe1" : "wbeT"), gzclose) {
  if (!file_) throw SystemError("write", path_.native());
}

void GzipWriter::Write(std::string_view bytes) {
  if (gzfwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) {
    throw SystemError("write", path_.native());
  }
}

void GzipWriter::Close() {
  if (gzclose(file_.release()) != Z_OK) throw SystemError("write", path_.native());
}

}  // namespace warptune
