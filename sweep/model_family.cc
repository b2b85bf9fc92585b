#include "sweep/model_family.h"

namespace warptune {
namespace {

using Defaults = decltype(ModelFamily::defaults);

// A multimodal model's config may leave even these out of its text_config.
Defaults WithSizes(int64_t hidden, int64_t intermediate, int64_t heads, int64_t vocabulary,
                   Defaults others) {
  others.insert({{"hidden_size", hidden},
                 {"intermediate_size", intermediate},
                 {"num_attention_heads", heads},
                 {"vocab_size", vocabulary}});
  return others;
}

ModelFamily LikeBert(std::vector<std::string> model_types, int64_t reserved_positions) {
  return {.model_types = std::move(model_types),
          .keys = {.positions = "max_position_embeddings"},
          .default_activation = "gelu",
          .biases = ModelFamily::Biases::kAll,
          .norms = ModelFamily::Norms::kLayer,
          .mlp = ModelFamily::Mlp::kPlain,
          .output = ModelFamily::Output::kPooler,
          .reserved_positions = reserved_positions};
}

}  // namespace

const std::vector<ModelFamily>& ModelFamilies() {
  using Biases = ModelFamily::Biases;
  using Norms = ModelFamily::Norms;
  using QkNorms = ModelFamily::QkNorms;
  using Mlp = ModelFamily::Mlp;
  using Windows = ModelFamily::Windows;
  static const std::vector<ModelFamily> kFamilies = {
      {.model_types = {"llama", "granite"},
       .defaults = WithSizes(4096, 11008, 32, 32000, {{"attention_bias", 0}, {"mlp_bias", 0}})},
      {.model_types = {"mistral"},
       .defaults = WithSizes(4096, 14336, 32, 32000,
                             {{"num_key_value_heads", 8}, {"sliding_window", 4096}})},
      {.model_types = {"mixtral"},
       .defaults = {{"num_key_value_heads", 8},
                    {"sliding_window", 0},
                    {"num_experts", 8},
                    {"num_experts_per_tok", 2}}},
      {.model_types = {"olmoe"},
       .defaults = {{"attention_bias", 0}, {"num_experts", 64}, {"num_experts_per_tok", 8}},
       .qk_norms = QkNorms::kAllHeads},

      {.model_types = {"qwen2"},
       .defaults = WithSizes(
           4096, 22016, 32, 151936,
           {{"num_key_value_heads", 32}, {"use_sliding_window", 0}, {"sliding_window", 4096}}),
       .biases = Biases::kQkv,
       .windows = Windows::kInSomeLayers},
      {.model_types = {"qwen2_moe"},
       .defaults = {{"num_key_value_heads", 16},
                    {"qkv_bias", 1},
                    {"use_sliding_window", 0},
                    {"sliding_window", 4096},
                    {"num_experts", 60},
                    {"num_experts_per_tok", 4},
                    {"moe_intermediate_size", 1408},
                    {"shared_expert_intermediate_size", 5632}},
       .windows = Windows::kInSomeLayers},
      {.model_types = {"qwen3"},
       .defaults = WithSizes(4096, 22016, 32, 151936,
                             {{"num_key_value_heads", 32},
                              {"head_dim", 128},
                              {"attention_bias", 0},
                              {"use_sliding_window", 0},
                              {"sliding_window", 4096}}),
       .qk_norms = QkNorms::kEachHead,
       .windows = Windows::kInSomeLayers},
      {.model_types = {"qwen3_moe"},
       .defaults = {{"num_key_value_heads", 4},
                    {"attention_bias", 0},
                    {"use_sliding_window", 0},
                    {"sliding_window", 4096},
                    {"num_experts", 128},
                    {"num_experts_per_tok", 8},
                    {"moe_intermediate_size", 768}},
       .qk_norms = QkNorms::kEachHead},

      // Its first configs say "gelu", which transformers overrules, so that key is not read.
      {.model_types = {"gemma"},
       .defaults =
           WithSizes(3072, 24576, 16, 256000,
                     {{"num_key_value_heads", 16}, {"head_dim", 256}, {"attention_bias", 0}}),
       .keys = {.activation = "hidden_activation"},
       .default_activation = "gelu_pytorch_tanh",
       .norms = Norms::kOwn},
      {.model_types = {"gemma2"},
       .defaults =
           WithSizes(2304, 9216, 8, 256000,
                     {{"num_key_value_heads", 4}, {"head_dim", 256}, {"attention_bias", 0}}),
       .keys = {.activation = "hidden_activation"},
       .default_activation = "gelu_pytorch_tanh",
       .norms = Norms::kOwn,
       .has_own_attention = true},
      {.model_types = {"gemma3_text"},
       .defaults = WithSizes(2304, 9216, 8, 262208,
                             {{"num_key_value_heads", 4},
                              {"head_dim", 256},
                              {"attention_bias", 0},
                              {"sliding_window", 4096}}),
       .keys = {.activation = "hidden_activation"},
       .default_activation = "gelu_pytorch_tanh",
       .norms = Norms::kOwn,
       .windows = Windows::kInSomeLayers},

      {.model_types = {"phi"},
       .defaults = {{"qk_layernorm", 0}},
       .default_activation = "gelu_new",
       .biases = Biases::kAll,
       .norms = Norms::kLayer,
       .mlp = Mlp::kPlain,
       .has_logit_bias = true},
      {.model_types = {"phi3"},
       .defaults = {{"sliding_window", 0}},
       .mlp = Mlp::kGateWithUp,
       .fuses_qkv = true},

      {.model_types = {"gpt2"},
       .defaults = {{"n_positions", 1024}},
       .keys = {"n_embd", "n_inner", "n_head", "activation_function", "n_positions"},
       .default_activation = "gelu_new",
       .biases = Biases::kAll,
       .norms = Norms::kLayer,
       .mlp = Mlp::kPlain,
       .layout = "nn",
       .fuses_qkv = true,
       .usual_widening = 4},
      {.model_types = {"gpt_neox"},
       .defaults = {{"attention_bias", 1}},
       .default_activation = "gelu",
       .biases = Biases::kAll,
       .norms = Norms::kLayer,
       .mlp = Mlp::kPlain,
       .fuses_qkv = true},

      LikeBert({"bert"}, 0),
      LikeBert({"roberta", "xlm-roberta"}, 2),
      {.model_types = {"distilbert"},
       .keys = {"dim", "hidden_dim", "n_heads", "activation", "max_position_embeddings"},
       .default_activation = "gelu",
       .biases = Biases::kAll,
       .norms = Norms::kLayer,
       .mlp = Mlp::kPlain,
       .output = ModelFamily::Output::kNone,
       .has_chunked_mlp = true},
  };
  return kFamilies;
}

}  // namespace warptune
