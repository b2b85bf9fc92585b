#pragma once

#include "tuner/manifest/template.h"

namespace warptune {

// The template that stands for the query's function, with the query's dimensions and options.
// Throws InvalidInput.
Template FunctionTemplate(const v1::Query& query);

// Equal for queries that give equal templates.
std::string FunctionTemplateKey(const v1::Query& query);

}  // namespace warptune
