#include "base/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

namespace warptune {

Error TooLarge(const std::string& name, size_t max_bytes) {
  return InvalidInput("{} is over {}", name, FormatBytes(static_cast<double>(max_bytes)));
}

std::optional<std::string> ReadFileUpTo(const fs::path& path, size_t max_bytes) {
  // O_NONBLOCK, because opening a named pipe would wait for a writer.
  const UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!fd || fstat(fd.get(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  if (std::cmp_greater(status.st_size, max_bytes)) throw TooLarge(path, max_bytes);
  return WithinMemory(path, [&] {
    std::string bytes;
    bytes.reserve(status.st_size);
    for (char block[1 << 16];;) {
      const ssize_t count = TEMP_FAILURE_RETRY(read(fd.get(), block, sizeof block));
      if (count < 0) throw InvalidInput("{}", SystemError("read", path.native()).what());
      if (count == 0) return bytes;
      if (bytes.size() + count > max_bytes) throw TooLarge(path, max_bytes);
      bytes.append(block, count);
    }
  });
}

}  // namespace warptune
