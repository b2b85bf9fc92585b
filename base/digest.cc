#include "base/digest.h"

#include <openssl/sha.h>

namespace warptune {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";
constexpr size_t kDigestBytes = 16;

}  // namespace

std::string Digest(std::string_view bytes) {
  unsigned char hash[SHA256_DIGEST_LENGTH];
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), hash);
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
