#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "warptune/v1/facts.pb.h"

namespace warptune::pages {

// What the page's script reads. It is no interface for other programs.
using Json = nlohmann::json;

// A name or a short list of them, fit to show and of bounded length, whoever made it up.
std::string Shown(std::string_view text);

// The same for a compiler's log.
std::string ShownLog(std::string_view text);

// {"kernel": "mma", "config": "A=1,B=2"}
Json CandidateJson(const v1::Candidate& candidate);

// The same, with "time_us" and "spread_us".
Json TimedJson(const v1::Candidate& candidate, const v1::Timing& timing);

// Null unless it is positive and finite. It keeps five digits, which is more than any time has.
Json Quantity(double value);

// JSON text that has no '<', and so can stand inside a <script> element.
std::string Serialize(const Json& json);

}  // namespace warptune::pages
