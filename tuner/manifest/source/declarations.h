#pragma once

#include <optional>
#include <string>

#include "tuner/manifest/source/macros.h"

namespace warptune::source {

// A declaration in a namespace or a class, told from its shape alone.
struct Declaration {
  enum class Kind { kFunction, kVariable, kType, kOther };

  Kind kind = Kind::kOther;
  Tokens tokens;  // all of it; the next three lie inside
  Tokens head;    // what comes before the first name
  Tokens template_parameters, parameters;
  std::vector<std::string_view> names;  // a constructor, a destructor or an operator has none
  std::string scope;                    // its namespaces, as in "a::b::"
  bool is_template = false;
  bool is_qualified = false;    // its name follows a `::`
  bool is_specialized = false;  // its name has template arguments
  bool has_body = false;
  std::vector<Declaration> members;
};

// Nothing if the brackets do not pair up. `whole_macros` are those that stand for declarations.
std::optional<std::vector<Declaration>> ReadDeclarations(Tokens code, const Words& whole_macros);

// The macros that hold a brace or a semicolon.
Words WholeMacros(const Macros& macros);

// Splits parameters at the commas that are in no brackets.
std::vector<Tokens> SplitAtCommas(Tokens tokens);

// The name that a parameter declares, or its last word if it has none. Null if it has no word.
const Token* NameOfParameter(Tokens parameter);

}  // namespace warptune::source
