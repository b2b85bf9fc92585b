#pragma once

#include <string>
#include <vector>

#include "tuner/manifest/source/parsed_sources.h"

namespace warptune::source {

// A kernel's parameter, or a member of a struct.
struct Variable {
  std::string name;
  std::string type;   // as it is written
  std::string dtype;  // empty for T, for a struct, and for a type that is unknown
  bool is_known = true, is_pointer = false, is_const = false;
  int64_t lanes = 1;              // of a pointer to a vector type, such as float4
  std::vector<Variable> members;  // of a struct, a vector or an array that is passed by value
  int64_t align = 0;              // if it is more than the members need
};

// The parameters of a function in the sources. Its template's type parameters count as T.
std::vector<Variable> ReadParameters(const ParsedSources& sources, const Declaration& function);

// Whether a template's parameter stands for a type.
bool IsTypeParameter(Tokens parameter);

}  // namespace warptune::source
