#pragma once

#include <vector>

#include "sweep/item.h"
#include "sweep/transformer.h"

namespace warptune {

inline constexpr int64_t kUsualTokens[] = {16, 128, 1024};

// With these and a config's limit on sizes, no count of rows overflows.
inline constexpr int64_t kMaxTokens = 1 << 22, kMaxSequences = 1 << 16;

// How a model is run. What is empty or 0 takes its default.
struct ModelUse {
  std::vector<int64_t> tokens;   // of each sequence
  std::vector<int64_t> batches;  // sequences together
  int64_t ranks = 0;             // of tensor parallelism
  int bits = 0;                  // to which its weights are quantised

  bool is_given() const { return !tokens.empty() || !batches.empty() || ranks > 0 || bits > 0; }

  static Error Misplaced() {
    return InvalidInput("--tokens, --batch, --tensor-parallel and --quantize are only for a model");
  }
};

// What warptune.torch.accelerate poses for each batch of each length, and for the first step of
// generating from it. Some come more than once. `settings` may have another dtype, a tag, or the
// one template that is wanted. Throws InvalidInput.
std::vector<SweepItem> ListModelItems(const Transformer& model, const ModelUse& use,
                                      const v1::Query& settings);

}  // namespace warptune
