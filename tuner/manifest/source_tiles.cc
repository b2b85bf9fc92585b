#include "tuner/manifest/source_tiles.h"

#include <algorithm>
#include <cstdlib>

#include "base/text.h"

namespace warptune {
namespace {

// Each divides the classes of shape further, and so costs checks.
constexpr size_t kMostSourceTiles = 16;

// Classes know of 2 already, and what is larger than this is a mask or a seed.
constexpr int64_t kLeastTile = 3, kGreatestTile = 1 << 24;

// 0 unless the token is an integer literal.
int64_t IntegerOf(const std::string& token) {
  char* suffix = nullptr;
  const int64_t value = std::strtoll(token.c_str(), &suffix, 0);
  return std::string_view(suffix).find_first_not_of("uUlL") == std::string_view::npos ? value : 0;
}

void AddIntegers(std::string_view text, std::vector<int64_t>& tiles) {
  const auto in_token = [](char c) { return IsWordCharacter(c) || c == '.'; };
  while (!text.empty() && tiles.size() < kMostSourceTiles) {
    size_t length = std::ranges::find_if_not(text, in_token) - text.begin();
    if (length > 0) {
      const int64_t value = IntegerOf(std::string(text.substr(0, length)));
      if (value >= kLeastTile && value <= kGreatestTile && std::ranges::count(tiles, value) == 0) {
        tiles.push_back(value);
      }
    } else if (text.starts_with("//") || text.starts_with("/*")) {
      length = text.find(text.starts_with("//") ? "\n" : "*/");
    }
    text.remove_prefix(std::clamp<size_t>(length, 1, text.size()));
  }
}

}  // namespace

std::vector<int64_t> SourceTiles(const Snapshot& sources) {
  std::vector<int64_t> tiles;
  if (sources.files.contains(sources.main)) AddIntegers(sources.files.at(sources.main), tiles);
  for (const auto& [name, text] : sources.files) AddIntegers(text, tiles);
  return tiles;
}

}  // namespace warptune
