#pragma once

#include <optional>
#include <stop_token>
#include <vector>

#include "tuner/build/compile_pool.h"

// Checks of one configuration at other shapes than the one that was asked for. All the problems
// here are legal for it, and take the same binary.
namespace warptune {

inline constexpr size_t kRaggedNeighbours = 8;

// The problems at which a pass speaks for the space's own: a smaller one if that is large, and
// then that itself.
std::vector<Problem> ProblemsToProve(const Space& space, const Point& point);

// See ShapeClasses::Ragged().
std::vector<Problem> RaggedNeighbours(const Space& space, const Point& point,
                                      size_t most = kRaggedNeighbours);

// Verifies the candidate on every input set, and gives its failure if it has one. An application
// may be waiting, so this waits neither for the device's lease nor for memory. Throws as a
// WorkerRunner does.
std::optional<v1::Failure> CheckAtOnce(const Problem& problem, const v1::Candidate& candidate,
                                       CompilePool& pool, const std::stop_token& stop);

}  // namespace warptune
