#include "base/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

namespace warptune {

Error SystemError(std::string_view action, std::string_view subject) {
  return Failed("cannot {} {}: {}", action, subject, std::generic_category().message(errno));
}

UniqueFd::~UniqueFd() {
  if (fd_ >= 0) close(fd_);
}

std::string ReadAll(int fd) {
  std::string contents;
  char chunk[1 << 16];
  while (const ssize_t count = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk))) {
    if (count < 0) throw SystemError("read", "a file");
    contents.append(chunk, count);
  }
  return contents;
}

std::optional<std::string> ReadFile(const fs::path& path) {
  // O_NONBLOCK, because opening a named pipe would wait for a writer.
  const UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!fd || fstat(fd.get(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return ReadAll(fd.get());
}

void WriteFile(const fs::path& path, std::string_view contents) {
  const UniqueFd fd(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!fd) throw SystemError("write", path.native());
  while (!contents.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(fd.get(), contents.data(), contents.size()));
    if (count < 0) throw SystemError("write", path.native());
    contents.remove_prefix(count);
  }
}

void ReplaceFile(const fs::path& path, std::string_view contents) {
  const TemporaryDirectory staging(fs::absolute(path).parent_path());
  const fs::path staged = staging.path() / path.filename();
  WriteFile(staged, contents);
  if (std::rename(staged.c_str(), path.c_str()) != 0) throw SystemError("write", path.native());
}

void CreateDirectories(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) throw Failed("cannot create {}: {}", path.native(), error.message());
}

UniqueFd TryLockFile(const fs::path& path) {
  constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  // In a sticky directory, O_CREAT alone is refused on another user's file.
  UniqueFd fd(open(path.c_str(), kFlags | O_CREAT | O_EXCL, 0644));
  if (fd) {
    fchmod(fd.get(), 0644);
  } else if (errno == EEXIST) {
    fd = UniqueFd(open(path.c_str(), kFlags));
  }
  if (!fd) throw SystemError("open", path.native());
  if (flock(fd.get(), LOCK_EX | LOCK_NB) == 0) return fd;
  if (errno != EWOULDBLOCK) throw SystemError("lock", path.native());
  return {};
}

TemporaryDirectory::TemporaryDirectory(const fs::path& parent) {
  std::string name = parent / "warptune-tmp-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw SystemError("create a folder in", parent.native());
  path_ = name;
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace warptune
