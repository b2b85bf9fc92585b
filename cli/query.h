#pragma once

#include <vector>

#include "cli/command.h"

namespace warptune {

struct Template;

// TEMPLATE and the flags that describe a problem, followed by `others`.
std::vector<Parameter> QueryParameters(const std::vector<Parameter>& others);

inline const Parameter kDeviceParameter = {
    "--device", "ID", "cpu, cuda:0, hip:0 or a UUID (default: the first GPU, else cpu)"};

inline const Parameter kReferenceTimeoutParameter = {
    "--reference-timeout", "120s",
    "The longest that one run of the reference may take (default: 120s on a GPU, else 30m)"};

// All but the device.
v1::Query ReadQuery(const Invocation& call);

// A name as it is, and a path made absolute, as a daemon has its own directory.
std::string TemplateArgument(const std::string& text);

// What results are stored under: the name in the manifest, or `text` itself if it leads to none.
std::string StoredName(const std::string& text);

// Adds each --option.
void ReadOptions(const Invocation& call, v1::Query& query);

// For a command that calls no service. It finds what one in this home would.
std::shared_ptr<const Template> LoadLocally(const v1::Query& query);

// Splits "name=value" at its first '='.
std::pair<std::string, std::string> SplitAssignment(const std::string& flag,
                                                    const std::string& text);

}  // namespace warptune
