#include "expr/setting.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace warptune {

std::string FormatSettings(const SettingMap& settings) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : settings) pairs.push_back(name + "=" + Value(value).Text());
  std::ranges::sort(pairs);
  return Join(pairs, ",");
}

std::string FormatSizes(const google::protobuf::Map<std::string, int64_t>& shape) {
  SettingMap sizes;
  for (const auto& [name, size] : shape) sizes[name].set_int_value(size);
  return FormatSettings(sizes);
}

const Value& ParseSetting(const std::string& setting, const std::string& text,
                          const Value::List& values) {
  std::string word(Trim(text));
  if (values.front().is_bool()) {
    const auto is_among = [&](std::string_view words) {
      return std::ranges::count(Split(words, " "), Lower(word)) > 0;
    };
    if (is_among("1 1.0 yes on")) word = "True";
    if (is_among("0 0.0 no off")) word = "False";
  }
  std::vector<std::string> spellings;
  for (const Value& value : values) spellings.push_back(value.Text());
  return values[FindName(setting + " value", word, spellings)];
}

size_t FindName(std::string_view what, const std::string& spelling,
                const std::vector<std::string>& names) {
  auto found = std::ranges::find(names, spelling);
  if (found == names.end()) found = std::ranges::find(names, Lower(spelling), Lower);
  if (found == names.end()) {
    throw InvalidInput("unknown {} '{}'; {}", what, spelling, Suggest(spelling, names));
  }
  return found - names.begin();
}

}  // namespace warptune
