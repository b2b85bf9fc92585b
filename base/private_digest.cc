#include "base/private_digest.h"

#include <sys/stat.h>
#include <unistd.h>

#include <random>

#include "base/digest.h"
#include "base/home.h"

namespace warptune {
namespace {

// Of processes that make it at once, the first to link its file wins.
void MakeSecret(const fs::path& file) {
  CreateDirectories(file.parent_path());
  const TemporaryDirectory staging(file.parent_path());
  const fs::path draft = staging.path() / file.filename();
  std::random_device source;
  WriteFile(draft, fmt::format("{:08x}{:08x}{:08x}{:08x}", source(), source(), source(), source()));
  if (chmod(draft.c_str(), 0600) != 0 ||
      (link(draft.c_str(), file.c_str()) != 0 && errno != EEXIST)) {
    throw SystemError("create", file.native());
  }
}

std::string HomeSecret() {
  const fs::path file = Home::Locate().ForDaemonsOnDemand().state / "warptune.secret";
  if (std::error_code ignored; !fs::exists(file, ignored)) MakeSecret(file);
  std::string secret = ReadFile(file).value_or("");
  if (IsDigest(secret)) return secret;
  throw Failed("{} is damaged or is another user's; remove it to have a new one made",
               file.native());
}

}  // namespace

std::string PrivateDigest(std::istream& stream, int64_t bytes) {
  std::string digest = HomeSecret(), chunk(1 << 20, '\0');
  do {
    bytes -= stream.read(chunk.data(), std::min<int64_t>(std::ssize(chunk), bytes)).gcount();
    digest = Digest(digest.append(Digest(std::string_view(chunk).substr(0, stream.gcount()))));
  } while (stream && bytes > 0);
  if (stream.bad()) throw Unavailable("a file of inputs could not be read to its end");
  return digest;
}

}  // namespace warptune
