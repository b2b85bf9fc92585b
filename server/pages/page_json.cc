#include "server/pages/page_json.h"

#include <cmath>

#include "base/text.h"
#include "expr/setting.h"

namespace warptune::pages {

std::string Shown(std::string_view text) { return Printable(text, 500); }

std::string ShownLog(std::string_view text) { return Printable(text, 8000); }

Json CandidateJson(const v1::Candidate& candidate) {
  return {{"kernel", Shown(candidate.kernel())},
          {"config", Shown(FormatSettings(candidate.config()))}};
}

Json TimedJson(const v1::Candidate& candidate, const v1::Timing& timing) {
  Json timed = CandidateJson(candidate);
  timed["time_us"] = Quantity(timing.median_us());
  timed["spread_us"] = Quantity(timing.spread_us());
  return timed;
}

Json Quantity(double value) {
  if (!std::isnormal(value) || value < 0) return nullptr;
  const double digits = 4 - std::floor(std::log10(value));
  const double scale = std::pow(10, std::abs(digits));
  if (std::isinf(scale)) return value;
  return digits >= 0 ? std::round(value * scale) / scale : std::round(value / scale) * scale;
}

std::string Serialize(const Json& json) {
  std::string text = json.dump(-1, ' ', false, Json::error_handler_t::replace);
  if (text.find('<') == std::string::npos) return text;
  std::string escaped;
  for (const char each : text) each == '<' ? escaped += "\\u003c" : escaped += each;
  return escaped;
}

}  // namespace warptune::pages
