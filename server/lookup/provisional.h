#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "runtime/shape_distance.h"
#include "tuner/build/binary_cache.h"
#include "tuner/search/space.h"

namespace warptune {

class Chooser;
struct Contender;

// Finds a configuration that a caller can launch sooner than the best one, which has yet to be
// compiled or checked. It looks among those that were served lately for other shapes, and the
// kernels' defaults. Thread-safe.
class Provisionals {
 public:
  explicit Provisionals(const BinaryCache& cache) : cache_(cache) {}

  // Notes an answer whose caller is about to fetch its binary.
  void NoteServed(const v1::LookupResponse& answer, const std::string& build_key);

  // Gives the first of these, or nothing if that is `best` itself:
  //   1. one that is built and has evidence, `held` before any other;
  //   2. `best`, if it is built;
  //   3. one that is built;
  //   4. a default that is not specialised on the sizes which keep `best`'s kernel compiling.
  std::optional<Contender> Choose(const Space& space, const Chooser& chooser,
                                  const v1::LookupResponse& best, bool best_is_built,
                                  const v1::Candidate& held);

 private:
  struct Served {
    v1::Candidate candidate;
    std::string build_key;
    LogShape::Sizes shape;  // the first that it was served for
  };

  using History = std::vector<std::shared_ptr<const Served>>;  // the latest first

  History BuiltFor(const v1::Context& context);

  const BinaryCache& cache_;
  std::mutex mutex_;
  std::map<std::string, History> histories_;  // by KeyButSizes
};

}  // namespace warptune
