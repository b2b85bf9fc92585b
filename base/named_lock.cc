#include "base/named_lock.h"

#include <fcntl.h>

#include <cerrno>

#include "base/digest.h"

namespace warptune {

NamedLock::NamedLock(const fs::path& file, std::string_view name)
    : path_(file), offset_(std::stoll(Digest(name).substr(0, 15), nullptr, 16)) {
  file_ = UniqueFd(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file_) throw SystemError("open", file.native());
}

bool NamedLock::TryLock() {
  if (Set(true)) return true;
  if (errno != EAGAIN && errno != EACCES) throw SystemError("lock", path_.native());
  return false;
}

bool NamedLock::Set(bool locked) {
  struct flock range{};
  range.l_type = locked ? F_WRLCK : F_UNLCK;
  range.l_start = offset_;
  range.l_len = 1;
  return fcntl(file_.get(), F_OFD_SETLK, &range) == 0;
}

}  // namespace warptune
