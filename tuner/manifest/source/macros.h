#pragma once

#include <functional>
#include <map>
#include <set>

#include "tuner/manifest/source/tokens.h"

namespace warptune::source {

using Words = std::set<std::string_view>;

// The macros of some files, with every body that each is given. The files must outlive it.
class Macros {
 public:
  void Add(const TokenizedFile& file);

  bool Has(std::string_view name) const { return bodies_.contains(name); }
  std::vector<Tokens> BodiesOf(std::string_view name) const;

  // The macros that may expand, directly or through others, to a token that passes the test.
  Words Yielding(const std::function<bool(const Token&)>& test) const;

 private:
  std::multimap<std::string_view, Tokens> bodies_;
};

}  // namespace warptune::source
