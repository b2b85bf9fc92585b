#pragma once

#include <string>
#include <string_view>

namespace warptune {

// The first 128 bits of the SHA-256, as 32 hexadecimal digits.
std::string Digest(std::string_view bytes);

bool IsDigest(std::string_view text);

// Builds a key from labelled fields. No two lists of fields give the same text to digest.
class KeyBuilder {
 public:
  KeyBuilder& Add(std::string_view label, std::string_view value);

  template <class Strings>
  KeyBuilder& AddEach(std::string_view label, const Strings& values) {
    for (const auto& value : values) Add(label, value);
    return *this;
  }

  std::string Finish() const { return Digest(text_); }

 private:
  std::string text_;
};

}  // namespace warptune
