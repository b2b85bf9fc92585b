#pragma once

#include "server/pages/ceiling_store.h"
#include "server/pages/page_json.h"

// A survey has one form: in its file, on the page and under --json.
namespace warptune {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ceiling, dtype, method, per_s, fault)

namespace pages {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Survey, ceilings, toolchain, measured_unix_ms, disturbed)

}  // namespace pages
}  // namespace warptune
