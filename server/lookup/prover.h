#pragma once

#include <mutex>
#include <stop_token>

#include "server/lookup/lookup.h"
#include "tuner/build/compile_pool.h"

namespace warptune {

// Gets the evidence that an answer lacks. A pass is stored as a verification, and a wrong result as
// a failed trial, of the problem at which it was found. Thread-safe.
class Prover {
 public:
  Prover(Store& store, Lookups& lookups, CompilePool& pool)
      : store_(store), lookups_(lookups), pool_(pool) {}

  // An answer that has evidence. It checks the best few in turn; if they fail, or the device cannot
  // run a check now, or the template has no inputs for one, it is the best that needs none. Throws
  // if the default does not compile, or the reference is broken.
  std::shared_ptr<const Answer> Prove(const v1::Query& query, Terms terms,
                                      const std::stop_token& stop);

  // Checks a winner at those of its ragged neighbours for which it has no evidence, unless its
  // kernel is vouched for. If it is wrong at any shape, this gives a note for the user.
  std::optional<std::string> CheckNeighbours(const Space& space, const v1::Candidate& winner,
                                             const std::stop_token& stop);

 private:
  // Each says whether it stored a fact.
  bool CheckClass(const Problem& problem, const v1::Candidate& candidate,
                  const std::stop_token& stop);
  bool Record(const Problem& problem, const v1::Candidate& candidate,
              const std::optional<v1::Failure>& failure);

  Store& store_;
  Lookups& lookups_;
  CompilePool& pool_;
  std::mutex proving_;  // Ranks that start together then share one check.
};

}  // namespace warptune
