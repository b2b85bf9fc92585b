#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace warptune {

// How transformers builds the models of one kind. What is not set here is as in Llama.
struct ModelFamily {
  enum class Biases { kIfConfigured, kQkv, kAll };
  enum class Norms { kRms, kLayer, kOwn };  // No kernel takes the last.
  enum class QkNorms { kNone, kEachHead, kAllHeads };
  enum class Mlp { kGated, kGateWithUp, kPlain };
  enum class Windows { kInAllLayers, kInSomeLayers };
  enum class Output { kLogits, kPooler, kNone };

  struct Keys {
    std::string hidden = "hidden_size";
    std::string intermediate = "intermediate_size";
    std::string heads = "num_attention_heads";
    std::string activation = "hidden_act";
    std::string positions = {};  // if it has an embedding for each
  };

  std::vector<std::string> model_types;

  // For the keys that a config leaves out. A switch or a window counts only if it is listed here,
  // since a family ignores the keys of others.
  std::map<std::string, int64_t> defaults = {};
  Keys keys = {};
  std::string default_activation = "silu";

  Biases biases = Biases::kIfConfigured;
  Norms norms = Norms::kRms;
  QkNorms qk_norms = QkNorms::kNone;
  Mlp mlp = Mlp::kGated;
  Windows windows = Windows::kInAllLayers;
  Output output = Output::kLogits;
  std::string layout = "nt";
  bool fuses_qkv = false;
  bool has_chunked_mlp = false;  // accelerate() cannot fuse that.
  bool has_logit_bias = false;
  bool has_own_attention = false;  // It does not call PyTorch's.
  int64_t reserved_positions = 0;
  int64_t usual_widening = 0;  // of its MLP, if a config need not give that size
};

const std::vector<ModelFamily>& ModelFamilies();

}  // namespace warptune
