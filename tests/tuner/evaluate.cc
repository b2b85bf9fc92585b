// Prints the value of each line of standard input, twice: evaluated at once, and with one name
// substituted first, as a plan has it. The names are a = 7, b = -3 and s = 'f16'.

#include <iostream>

#include "tuner/manifest/formula.h"

namespace warptune {
namespace {

void PrintValues() {
  Vocabulary names;
  Scope early, all(&early);
  early.Set("a", Value(int64_t{7}));
  all.Set("b", Value(int64_t{-3}));
  all.Set("s", Value("f16"));
  for (const char* name : {"a", "b", "s"}) names.Declare(name);

  for (std::string line; std::getline(std::cin, line);) {
    for (const bool substitute : {false, true}) {
      try {
        const v1::Expr tree = names.Parse(line, {}).tree;
        std::cout << Evaluate(substitute ? Substitute(tree, early) : tree, all).Repr() << '\n';
      } catch (const Error& error) {
        std::cout << "error: " << error.what() << '\n';
      }
    }
  }
}

}  // namespace
}  // namespace warptune

int main() { warptune::PrintValues(); }  // NOLINT(bugprone-exception-escape)
