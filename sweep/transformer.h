#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace warptune {

// The layers of a model that warptune has kernels for, as one rank of several holds them.
struct Transformer {
  struct Linear {
    int64_t inputs, outputs;
    bool bias;
    std::string layout = "nt";
    std::string activation = {};  // that is fused with it, as gemm names it
    bool is_gate = false;         // Its activation multiplies another layer's product.
  };

  struct Norm {
    bool centred;
    int64_t width;
    int64_t rows_per_token = 1;
  };

  struct Attention {
    int64_t heads = 0, kv_heads = 0, head_size = 0;
    std::set<int64_t> windows = {};  // of its layers, where 0 is none
  };

  struct Experts {
    int64_t count = 0, per_token = 0;
    std::vector<Linear> linears = {};  // of each
  };

  std::string dtype;
  bool generates = false;
  int64_t max_tokens = 0;  // if it has an embedding for each position
  std::vector<Linear> linears;
  std::vector<Linear> outputs;  // These see one token of each sequence.
  std::vector<Norm> norms;
  Attention attention;
  Experts experts;
  std::set<std::string> notes;  // on what is left out
};

// From the text of a Hugging Face config.json. Throws InvalidInput, with the file and the line.
Transformer ReadTransformer(std::string_view text, const std::string& file, int64_t ranks);

}  // namespace warptune
