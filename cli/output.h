#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/error.h"
#include "warptune/v1/service.pb.h"

namespace warptune {

using Json = nlohmann::ordered_json;

// An error with more to say under --json.
struct CommandError : Error {
  CommandError(const Error& error, Json more) : Error(error), fields(std::move(more)) {}

  Json fields;
};

void PrintJson(const Json& object);

// On standard error.
void PrintNote(const std::string& note);

// Each of these gives the fields that commands have in common.
Json ToJson(const v1::Candidate& candidate);
Json ToJson(const v1::Context& context);
Json ToJson(const v1::Result& result);
Json ToJson(const v1::LookupResponse& found);
Json ToJson(const v1::Progress& progress);
Json ToJson(const v1::ModelScore& score);
Json ToJson(const v1::Device& device);

// Aligned columns; the first row is the heading. With no other row it prints `if_empty` instead.
void PrintTable(const std::vector<std::vector<std::string>>& rows,
                const std::string& if_empty = "");

void PrintAnswer(const v1::LookupResponse& found);

// "gemm K=8,M=8,N=8 f32", with any options.
std::string FormatProblem(const v1::Context& context);

// "3 crash, 1 timeout"
std::string FormatFailures(const std::map<std::string, uint32_t>& failures);

std::map<std::string, uint32_t> FailuresOf(const v1::Progress& progress);
std::map<std::string, uint32_t> WarningsOf(const v1::Progress& progress);

// "in use: on 20 held-out problems it gets …"
std::string FormatModelScore(const v1::ModelScore& score);

}  // namespace warptune
