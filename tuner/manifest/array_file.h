#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "runtime/layout.h"

namespace warptune {

// A file with one buffer's elements. If its name ends in .npy it has NumPy's format, and otherwise
// it holds nothing but little-endian elements, in row-major order.
class ArrayFile {
 public:
  // Reads only the header. Throws InvalidInput.
  explicit ArrayFile(fs::path path);

  // Why it cannot fill the buffer; nothing if it can. A flat array suits any shape of its size, and
  // axes of length 1 do not count.
  std::optional<std::string> Mismatch(const BufferLayout& buffer, const std::string& name) const;

  // The same memory as a buffer that it can fill, with the axes in the order of the file's
  // elements.
  BufferLayout InFileOrder(BufferLayout buffer) const;

  uint64_t offset() const { return offset_; }  // of the first element
  bool big_endian() const { return descr_.starts_with('>'); }

 private:
  void ReadHeader(const std::string& start);

  fs::path path_;
  uint64_t offset_ = 0, bytes_ = 0;
  std::string descr_;  // NumPy's name of the element type, such as "<f4"; empty if the file is raw
  std::vector<int64_t> dims_;
  bool fortran_order_ = false;
};

}  // namespace warptune
