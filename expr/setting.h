#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "expr/value.h"

namespace warptune {

// Named values as people write them: options, parameters and sizes.

using SettingMap = google::protobuf::Map<std::string, v1::Value>;

// "A=1,B=x", sorted.
std::string FormatSettings(const SettingMap& settings);
std::string FormatSizes(const google::protobuf::Map<std::string, int64_t>& shape);

// The member of `values` that `text` spells. Throws InvalidInput, naming `setting`.
const Value& ParseSetting(const std::string& setting, const std::string& text,
                          const Value::List& values);

// The position in `names` of `spelling`, ignoring case if no name is spelt so. Throws InvalidInput.
size_t FindName(std::string_view what, const std::string& spelling,
                const std::vector<std::string>& names);

}  // namespace warptune
