#pragma once

#include <optional>

#include "base/files.h"
#include "warptune/v1/service.pb.h"

namespace warptune {

// The last query with which each function came to be tuned, so that a command can ask about the
// function by its name. Each is a file in a folder, which is only a cache. Thread-safe.
class RecentFunctions {
 public:
  explicit RecentFunctions(fs::path folder) : folder_(std::move(folder)) {}

  // The query must be a valid one. It never throws.
  void Remember(v1::Query query) const;

  // The last query of the function that this one names, with whatever this one sets. Nothing if no
  // function has that name. Throws InvalidInput for a dimension or an option that it did not have.
  std::optional<v1::Query> Complete(const v1::Query& query) const;

 private:
  fs::path folder_;
};

}  // namespace warptune
