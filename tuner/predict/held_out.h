#pragma once

#include <vector>

#include "tuner/predict/examples.h"
#include "warptune/internal/model.pb.h"

namespace warptune {

// Each has trees of its own, which never see its shapes. Together they predict as one model.
inline constexpr size_t kFolds = 4;

// A problem's place in a fit.
struct FoldedProblem {
  const Examples::Problem* problem;
  size_t first_row = 0, fold = 0;

  const Examples::Problem* operator->() const { return problem; }
};

// Compares the model's choices with the nearest winners, and notes the outcome in its score and its
// precedents. Those are the first of `problems`. Each row's score is from the trees of its fold.
void TestOnHeldOut(const Examples& examples, const std::vector<FoldedProblem>& problems,
                   const std::vector<float>& scores, internal::Model& model);

}  // namespace warptune
