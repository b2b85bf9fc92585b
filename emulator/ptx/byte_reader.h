#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "emulator/error.h"

namespace warptune::emulator {

// Reads a cubin's section front to back, and throws kInvalidImage at its end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }
  const char* position() const { return rest_.data(); }

  std::string_view Bytes(uint64_t count) {
    if (count > rest_.size()) Fail(Status::kInvalidImage, "a section of the cubin is cut short");
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }

  template <typename T>
  T Read() {
    T value;
    std::memcpy(&value, Bytes(sizeof value).begin(), sizeof value);
    return value;
  }

  std::string_view String() {
    const std::string_view text = Bytes(rest_.find('\0'));
    Bytes(1);
    return text;
  }

  int64_t Leb128(bool is_signed = false) {
    uint64_t value = 0;
    for (int shift = 0; shift < 63; shift += 7) {
      const auto byte = Read<uint8_t>();
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return is_signed && byte >= 0x40 ? value - (0x80UL << shift) : value;
    }
    Fail(Status::kInvalidImage, "a number in the cubin is too long");
  }

 private:
  std::string_view rest_;
};

}  // namespace warptune::emulator
