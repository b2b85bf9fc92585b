#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "expr/expression.h"
#include "warptune/v1/service.pb.h"

namespace warptune {

// How a function's configurations would launch for one query, as its caller has told.
class ToldLaunches {
 public:
  // Throws InvalidInput unless the query has one for each configuration.
  explicit ToldLaunches(const v1::Query& query);

  // Of the configuration whose parameters the scope has. It lacks the units.
  v1::LaunchSize Of(const Scope& config) const;

 private:
  std::vector<std::string> parameters_;
  std::unordered_map<std::string, std::pair<uint64_t, uint64_t>> sizes_;  // by their values
};

}  // namespace warptune
