#pragma once

#include <optional>

#include "warptune/v1/service.pb.h"

namespace warptune {

// The query for the context's problem, on the default device.
v1::Query QueryOf(const v1::Context& context);

// The same, naming the template by its path if it has one. Nothing if it has none and its name is
// not `installed`: the name can be another node's word, and would be opened as a path.
// Nothing for a function either.
std::optional<v1::Query> QueryOf(const v1::Miss& miss, bool installed);

// Whether its cache mode is the one that a query gets by default on that kind of device.
bool HasUsualCache(const v1::Context& context);

}  // namespace warptune
