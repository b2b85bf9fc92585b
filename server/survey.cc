#include "server/survey.h"

#include "base/digest.h"
#include "server/survey_json.h"

namespace warptune {

fs::path SurveyPath(const fs::path& state, const std::string& device_key,
                    const std::string& toolchain) {
  const std::string key =
      KeyBuilder().Add("device", device_key).Add("toolchain", toolchain).Finish();
  return state / "ceilings" / (key + ".json");
}

std::optional<Survey> ReadSurvey(const fs::path& path) try {
  const std::optional<std::string> text = ReadFile(path);
  if (!text) return std::nullopt;
  return nlohmann::json::parse(*text).get<Survey>();
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

}  // namespace warptune
