#include "base/digest.h"

#include <openssl/sha.h>

namespace warptune {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";
constexpr size_t kDigestBytes = 16;

}  // namespace

std::string Digest(std::string_view bytes) {
  unsigned char hash[SHA256_DIGEST_LENGTH];
  // OpenSSL's newer interface has global locks, which are freed at exit and can be left held by a
  // fork. A client's background thread may be here at either moment.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  SHA256_CTX state;
  SHA256_Init(&state);
  SHA256_Update(&state, bytes.data(), bytes.size());
  SHA256_Final(hash, &state);
#pragma GCC diagnostic pop
  std::string hex;
  for (size_t i = 0; i < kDigestBytes; ++i) {
    hex += kHexDigits[hash[i] >> 4];
    hex += kHexDigits[hash[i] & 15];
  }
  return hex;
}

bool IsDigest(std::string_view text) {
  return text.size() == 2 * kDigestBytes &&
         text.find_first_not_of(kHexDigits) == std::string_view::npos;
}

KeyBuilder& KeyBuilder::Add(std::string_view label, std::string_view value) {
  text_.append(label).append("[").append(std::to_string(value.size())).append("]=");
  text_.append(value).append("\n");
  return *this;
}

}  // namespace warptune
