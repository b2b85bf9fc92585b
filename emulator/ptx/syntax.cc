#include "emulator/ptx/syntax.h"

#include <filesystem>

#include "emulator/error.h"

namespace warptune::emulator {
namespace {

constexpr size_t kOuterFrames = 4;

// A compiler puts its working directory before a relative name, even for text that it was handed
// in memory. So a path that leads to no file loses the folders that do exist.
std::string ShownPath(const std::filesystem::path& path) {
  std::error_code ignored;
  if (exists(path, ignored)) return path;
  const std::filesystem::path normal = path.lexically_normal();
  std::filesystem::path folder = normal.parent_path();
  while (folder.has_relative_path() && !exists(folder, ignored)) folder = folder.parent_path();
  return folder.empty() ? normal : normal.lexically_relative(folder);
}

}  // namespace

std::string ToString(Dim3 dim) { return Format("(%u,%u,%u)", dim.x, dim.y, dim.z); }

uint64_t Term::Bits(Type type) const {
  if (kind == kFloat64 && type.bytes() == 4) {
    return std::bit_cast<uint32_t>(static_cast<float>(AsDouble(value)));
  }
  if (kind == kFloat32 && type == kF64) return std::bit_cast<uint64_t>(double{AsFloat(value)});
  return type.kind == Type::kPredicate ? value != 0 : value;
}

std::string SourceMap::Describe(const Statement& statement) const {
  if (statement.position < 0) return Format("PTX line %d", statement.ptx_line);
  std::vector<std::string> frames;  // Innermost first.
  for (int index = statement.position; index >= 0; index = positions[index].inlined_at) {
    const auto file = files.find(positions[index].file);
    const std::string path = file == files.end() ? "?" : ShownPath(file->second);
    frames.push_back(Format("%s:%d", path.c_str(), positions[index].line));
  }
  // A library's depths say little, so only the innermost of them is kept.
  if (frames.size() > kOuterFrames + 2) {
    frames.erase(frames.begin() + 2, frames.end() - kOuterFrames);
    frames[1] = "...";
  }
  std::string text = frames.back();
  for (size_t i = frames.size() - 1; i-- > 0;) {
    text += (i + 2 == frames.size() ? " (inlined from " : ", ") + frames[i] + (i == 0 ? ")" : "");
  }
  return text;
}

}  // namespace warptune::emulator
