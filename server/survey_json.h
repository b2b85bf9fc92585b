#pragma once

#include <nlohmann/json.hpp>

#include "server/survey.h"

// A survey has one form: in its file, on the page and under --json.
namespace warptune {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ceiling, dtype, method, per_s, fault)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Survey, ceilings, toolchain, measured_unix_ms, disturbed)

}  // namespace warptune
