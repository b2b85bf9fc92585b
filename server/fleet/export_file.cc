#include "server/fleet/export_file.h"

#include "base/digest.h"
#include "base/text.h"

namespace warptune {
namespace {

constexpr std::string_view kExportMagic = "\x89warptune facts ";
constexpr std::string_view kExportVersion = "1\n";
constexpr size_t kLengthBytes = 4;
constexpr size_t kMaxFrameBytes = 4 << 20;

std::string FirstChecksum() { return Digest(fmt::format("{}{}", kExportMagic, kExportVersion)); }

}  // namespace

ExportWriter::ExportWriter(fs::path path, bool gzipped)
    : file_(std::move(path), gzipped), checksum_(FirstChecksum()) {
  file_.Write(kExportMagic);
  file_.Write(kExportVersion);
}

void ExportWriter::Add(const v1::Page& page) {
  if (!page.groups().empty()) WriteFrame(page.SerializeAsString());
}

void ExportWriter::Finish() {
  WriteFrame("");
  file_.Close();
}

void ExportWriter::WriteFrame(std::string_view payload) {
  std::string length;
  for (size_t i = 0; i < kLengthBytes; ++i) length += static_cast<char>(payload.size() >> 8 * i);
  checksum_ = Digest(checksum_.append(payload));
  file_.Write(length);
  file_.Write(payload);
  file_.Write(checksum_);
}

bool ExportReader::Recognises(const fs::path& path) {
  const std::string start = GzipReader(path).Read(kExportMagic.size());
  return !start.empty() && kExportMagic.starts_with(start);
}

ExportReader::ExportReader(const fs::path& path, std::string name)
    : name_(std::move(name)), file_(path), checksum_(FirstChecksum()) {
  if (!kExportMagic.starts_with(file_.Read(kExportMagic.size()))) {
    throw InvalidInput("{} is no export of warptune's own", name_);
  }
  const std::string version = Read(kExportVersion.size());
  if (version == kExportVersion) return;
  if (ParseInteger(version.substr(0, version.find('\n'))) <= 1) throw Damaged();
  throw InvalidInput(
      "{} is an export of a later version than this warptune knows; upgrade warptune", name_);
}

const std::string& ExportReader::Next() {
  size_t length = 0;
  int shift = 0;
  for (const unsigned char byte : Read(kLengthBytes)) length |= size_t{byte} << 8 * shift++;
  if (length > kMaxFrameBytes) throw Damaged();
  payload_ = Read(length);
  checksum_ = Digest(checksum_ + payload_);
  if (Read(checksum_.size()) != checksum_) throw Damaged();
  if (length > 0) return payload_;

  if (!file_.Read(1).empty()) {
    throw InvalidInput("{} goes on past its end; to import several files, name each", name_);
  }
  if (file_.state() != GzipReader::State::kGood) throw Damaged();
  return payload_;
}

std::string ExportReader::Read(size_t count) {
  std::string bytes = file_.Read(count);
  if (bytes.size() < count) throw Damaged();
  return bytes;
}

Error ExportReader::Damaged() const {
  return InvalidInput("{} is truncated or altered, so none of it is used", name_);
}

}  // namespace warptune
