// Bugs on purpose, which show that the fuzzer finds and the sanitizers report.

#include <climits>

#include "tests/fuzz/target.h"

namespace warptune::fuzz {
namespace {

// Only coverage leads a fuzzer to "BUG".
void FuzzPlanted(std::string_view input) {
  if (input.size() < 4 || input[0] != 'B' || input[1] != 'U' || input[2] != 'G') return;
  auto* volatile cell = new int(INT_MAX);
  if (input[3] == 'l') {
    cell = nullptr;
    return;
  }
  if (input[3] == 'i') *cell += input[0];
  if (input[3] == 'o') Require(false, "the planted oracle holds");
  if (input[3] == 'r') RequireOf([]() -> bool { throw InvalidInput("no"); }, "nothing is refused");
  if (input[3] == 'e') throw Failed("a planted error");
  cell[1] = 0;
}

}  // namespace

std::vector<Target> PlantedTargets() { return {{"planted", FuzzPlanted}}; }

}  // namespace warptune::fuzz
