#include "sweep/model_config.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "tuner/formats/json.h"

namespace warptune {
namespace {

constexpr int64_t kMaxModelSize = 1 << 24;

Field ParseWholeJson(std::string_view text, const std::string& file) {
  Field top = ParseJson(text, file);
  if (!top.node().complete) throw InvalidInput("{} ends early", file);
  return top;
}

const ModelFamily& FindModelFamily(const Field& keys) {
  const Field field = keys.Require("model_type");
  const std::string model_type = field.Text();
  std::vector<std::string> known;
  for (const ModelFamily& family : ModelFamilies()) {
    if (std::ranges::count(family.model_types, model_type) > 0) return family;
    known.insert(known.end(), family.model_types.begin(), family.model_types.end());
  }
  std::ranges::sort(known);
  throw field.where().Complain(
      fmt::format("the layers of '{}' are unknown, so list its problems in a TOML sweep, or run "
                  "it and sweep its --misses. These are known: {}",
                  model_type, Join(known)));
}

int64_t ReadModelSize(const Field& field, int64_t least) {
  const double size = field.TextAsNumber();
  if (size < least || size > kMaxModelSize || size != std::floor(size)) {
    throw field.where().Complain(fmt::format("expected a whole number from {} to {}, got {}", least,
                                             kMaxModelSize, field.Text()));
  }
  return static_cast<int64_t>(size);
}

}  // namespace

ModelConfig::ModelConfig(std::string_view text, const std::string& file)
    : top_(ParseWholeJson(text, file)),
      keys_(top_.Find("text_config").value_or(top_)),
      family_(FindModelFamily(keys_)) {}

std::optional<Field> ModelConfig::FindAnywhere(const std::string& key) const {
  const std::optional<Field> own = keys_.Find(key);
  return own ? own : top_.Find(key);
}

// transformers always saves the main sizes at the top, so one that is missing there is a mistake.
int64_t ModelConfig::Size(const std::string& key) const {
  const auto usual = family_.defaults.find(key);
  if (is_nested() && usual != family_.defaults.end() && !keys_.Find(key)) return usual->second;
  return ReadModelSize(keys_.Require(key), 1);
}

int64_t ModelConfig::OptionalSize(const std::string& key) const {
  if (const auto field = keys_.Find(key)) return ReadModelSize(*field, 0);
  const bool is_null = std::ranges::count(keys_.node().children, key, &DocumentNode::key) > 0;
  const auto usual = family_.defaults.find(key);
  return is_null || usual == family_.defaults.end() ? 0 : usual->second;
}

std::optional<bool> ModelConfig::Switch(const std::string& key) const {
  const auto usual = family_.defaults.find(key);
  if (usual == family_.defaults.end()) return std::nullopt;
  const auto field = keys_.Find(key);
  return field ? field->TextAsBoolean() : usual->second != 0;
}

int64_t ModelConfig::Divide(const std::string& key, int64_t size, int64_t ranks) const {
  if (size % ranks == 0) return size / ranks;
  throw InvalidInput("{}: {} is {}, which cannot be divided among {} ranks", keys_.where().file,
                     key, size, ranks);
}

}  // namespace warptune
