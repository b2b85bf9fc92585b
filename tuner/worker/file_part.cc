#include "tuner/worker/file_part.h"

#include <algorithm>
#include <cstring>
#include <fstream>

#include "base/files.h"
#include "tuner/manifest/array_file.h"
#include "tuner/worker/parts.h"

namespace warptune {
namespace {

// Moves the elements a stretch at a time, so that a large buffer needs no second copy.
template <class Move>
void ForEachStretch(const internal::FilePart& part, const BufferLayout& layout,
                    std::ios::openmode mode, const Move& move) {
  std::fstream file;
  if (std::error_code ignored; fs::is_regular_file(part.path(), ignored)) {
    file.open(part.path(), mode | std::ios::in | std::ios::binary);
  }
  std::string bytes(part.prefix().size(), '\0');
  file.read(bytes.data(), std::ssize(bytes));
  if (!file || bytes != part.prefix()) {
    throw Unavailable(
        "cannot read the inputs in {}; the daemon has to run on the caller's host, "
        "as its user and in its container",
        part.path());
  }
  file.seekg(static_cast<std::streamoff>(part.offset()));
  const int64_t elements = CountElements(layout);
  for (int64_t first = 0; first < elements && file; first += BufferPart::kElements) {
    const BufferPart stretch{layout, first, std::min(elements, first + BufferPart::kElements)};
    bytes.resize((stretch.last - first) * layout.dtype->bytes);
    move(file, stretch, bytes);
  }
  if (!file.flush()) throw Unavailable("{} ends before its last element", part.path());
}

}  // namespace

void ReadElements(const internal::FilePart& part, const BufferLayout& layout, std::byte* data) {
  const int size = layout.dtype->bytes;
  const auto read = [&](std::fstream& file, const BufferPart& stretch, std::string& bytes) {
    file.read(bytes.data(), std::ssize(bytes));
    const char* next = bytes.data();
    stretch.ForEachElement([&](int64_t offset) {
      std::memcpy(data + offset, next, size);
      next += size;
    });
  };
  ForEachStretch(part, layout, std::ios::in, read);
}

void ReadArrayFile(const std::string& path, const BufferLayout& layout, std::byte* data) {
  const ArrayFile file(path);
  if (file.Mismatch(layout, "")) throw Unavailable("{} has changed", path);
  internal::FilePart part;
  part.set_path(path);
  part.set_offset(file.offset());
  ReadElements(part, file.InFileOrder(layout), data);
  if (!file.big_endian()) return;
  // Elements that share memory must be turned only once.
  std::vector<bool> turned(layout.bytes / layout.dtype->bytes);
  layout.ForEachElement([&](int64_t offset) {
    if (turned[offset / layout.dtype->bytes]) return;
    turned[offset / layout.dtype->bytes] = true;
    std::reverse(data + offset, data + offset + layout.dtype->bytes);
  });
}

void WriteElements(const internal::FilePart& part, const BufferLayout& layout,
                   const std::byte* data) {
  const int size = layout.dtype->bytes;
  const auto write = [&](std::fstream& file, const BufferPart& stretch, std::string& bytes) {
    char* next = bytes.data();
    stretch.ForEachElement([&](int64_t offset) {
      std::memcpy(next, data + offset, size);
      next += size;
    });
    file.write(bytes.data(), std::ssize(bytes));
  };
  ForEachStretch(part, layout, std::ios::out, write);
}

}  // namespace warptune
