#pragma once

#include <vector>

#include "cli/command.h"

namespace warptune {

// TEMPLATE and the flags that describe a problem, followed by `others`.
std::vector<Parameter> QueryParameters(const std::vector<Parameter>& others);

inline const Parameter kDeviceParameter = {
    "--device", "ID", "cpu, cuda:0, hip:0 or a UUID (default: the first GPU, else cpu)"};

// All but the device. A path to a template is made absolute, as a daemon has its own directory.
v1::Query ReadQuery(const Invocation& call);

// Splits "name=value" at its first '='.
std::pair<std::string, std::string> SplitAssignment(const std::string& flag,
                                                    const std::string& text);

}  // namespace warptune
