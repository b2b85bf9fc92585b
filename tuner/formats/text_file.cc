#include "tuner/formats/text_file.h"

#include <endian.h>
#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "base/text.h"
#include "tuner/formats/gzip_file.h"

namespace warptune {
namespace {

bool IsUtf16(std::string_view bytes) {
  return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
}

void RequireText(std::string_view text, const std::string& name) {
  if (text.starts_with("PK\x03\x04")) {
    throw InvalidInput("{} is a workbook or a zip archive; save it as CSV, or unpack it", name);
  }
  if (text.find('\0') != std::string::npos) {
    throw InvalidInput("{} is not text, or is UTF-16 without a byte order mark; save it as UTF-8",
                       name);
  }
}

// zlib ignores what follows a gzip stream, such as rows that were appended as text. A whole file
// ends in the unpacked size of its last member.
bool HasTrailingText(const fs::path& path, size_t unpacked_bytes) {
  uint32_t last_bytes = 0;
  std::ifstream(path).seekg(-4, std::ios::end).read(reinterpret_cast<char*>(&last_bytes), 4);
  return le32toh(last_bytes) > unpacked_bytes;
}

TextFile Unpack(const fs::path& path, size_t max_bytes) {
  const std::string& name = path.native();
  GzipReader file(path);
  if (fs::is_directory(path)) throw InvalidInput("{} is a folder, not a file", name);
  const auto for_each_block = [&](const auto& take) {
    size_t total = 0;
    for (std::string block; !(block = file.Read(1 << 16)).empty(); take(block)) {
      total += block.size();
      if (total <= max_bytes) continue;
      throw TooLarge(file.gzipped() ? name + ", once unpacked," : name, max_bytes);
    }
    return total;
  };

  // A file is measured first, so that refusing a bomb takes no memory.
  const bool regular = fs::is_regular_file(path);
  size_t size = regular ? fs::file_size(path) : 0;
  if (size > max_bytes) throw TooLarge(name, max_bytes);
  const bool archive = regular && file.gzipped();
  if (archive) {
    size = for_each_block([](const std::string&) {});
    file.Rewind();
  }

  std::string bytes;
  bytes.reserve(size);
  for_each_block([&](const std::string& block) {
    bytes += block;
    // What is not text is refused as it comes, since a device may never end.
    if (!IsUtf16(bytes) && block.find('\0') != std::string::npos) RequireText(bytes, name);
  });
  const bool cut_short = file.state() == GzipReader::State::kCutShort;
  if (file.state() == GzipReader::State::kDamaged ||
      (archive && !cut_short && HasTrailingText(path, size))) {
    throw InvalidInput("{}: the gzip data is damaged", name);
  }
  return {std::move(bytes), cut_short};
}

}  // namespace

TextFile TextFile::Read(const fs::path& path, size_t max_bytes) {
  return WithinMemory(path, [&] {
    TextFile file = Unpack(path, max_bytes);
    std::string& text = file.text;
    if (IsUtf16(text)) text = FromUtf16(std::move(text));
    if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
    RequireText(text, path);
    size_t kept = std::min(text.find('\r'), text.size());
    for (size_t i = kept; i < text.size(); ++i) {
      if (text[i] != '\r' || text[i + 1] != '\n') text[kept++] = text[i] == '\r' ? '\n' : text[i];
    }
    text.resize(kept);
    if (Trim(text).empty()) throw InvalidInput("{} is empty", path.native());
    return file;
  });
}

std::string FromUtf16(std::string bytes) {
  std::string text(bytes.size() / 2 * 3, '\0');
  char *in = bytes.data(), *out = text.data();
  size_t unread = bytes.size(), room = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (converter == reinterpret_cast<iconv_t>(-1)) throw SystemError("convert", "UTF-16");
  while (iconv(converter, &in, &unread, &out, &room) == SIZE_MAX && errno == EILSEQ) {
    out = std::ranges::copy(std::string_view("\ufffd"), out).out;
    room -= 3, in += 2, unread -= 2;
  }
  iconv_close(converter);
  text.resize(text.size() - room);
  return text;
}

std::string Quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    if (static_cast<uint8_t>(c) < 0x20 || c == 0x7f) {
      quoted += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

}  // namespace warptune
