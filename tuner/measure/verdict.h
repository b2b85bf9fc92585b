#pragma once

#include <optional>
#include <string>
#include <vector>

namespace warptune {

struct Laps {
  std::string name;
  std::vector<double> times_us;  // one for each round
};

// The index of a race's winner. The `incumbent` stays unless another beats it clearly: by over 2%,
// and in three rounds of four. Among those that do, the fastest wins, and of any within 0.5% of
// that one, the first by name, so that noise does not flip a tie.
size_t ChooseWinner(const std::vector<Laps>& entrants, std::optional<size_t> incumbent);

}  // namespace warptune
