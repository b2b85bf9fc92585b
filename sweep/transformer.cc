#include "sweep/transformer.h"

#include <algorithm>

#include "runtime/dtype.h"
#include "sweep/model_config.h"

namespace warptune {
namespace {

// Those that accelerate() fuses, as transformers and as gemm name them.
std::string FusedActivation(const std::string& name) {
  if (name == "silu" || name == "relu" || name == "gelu") return name;
  if (name == "gelu_new" || name == "gelu_pytorch_tanh") return "gelu_tanh";
  return name == "swish" ? "silu" : "";
}

// The ranks divide the outputs of the first layers of attention and of an MLP, and the inputs of
// the last. They then add up their results, and only after that the last layer's bias.
class TransformerReader {
 public:
  TransformerReader(const ModelConfig& config, int64_t ranks)
      : config_(config),
        family_(config.family()),
        ranks_(ranks),
        hidden_(config.Size(family_.keys.hidden)) {}

  Transformer Read() && {
    ReadDtype();
    ReadPositions();
    ReadAttention();
    ReadWindows();
    AddNorm(hidden_, 1);
    ReadFeedForward();
    ReadOutput();
    if (config_.is_nested()) model_.notes.insert("only the language model is listed");
    if (config_.FindAnywhere("quantization_config")) {
      model_.notes.insert("its quantization_config is ignored");
    }
    return std::move(model_);
  }

 private:
  bool IsOn(const std::string& key) const { return config_.Switch(key).value_or(false); }

  bool HasBias(const std::string& key) const {
    return config_.Switch(key).value_or(family_.biases == ModelFamily::Biases::kAll);
  }

  void AddLinear(int64_t inputs, int64_t outputs, bool bias) {
    model_.linears.push_back({inputs, outputs, bias, family_.layout});
  }

  void AddNorm(int64_t width, int64_t rows_per_token) {
    if (family_.norms == ModelFamily::Norms::kOwn) return;
    model_.norms.push_back({family_.norms == ModelFamily::Norms::kLayer, width, rows_per_token});
  }

  void ReadDtype() {
    model_.dtype = "f32";
    for (const char* key : {"torch_dtype", "dtype"}) {
      if (const auto field = config_.FindAnywhere(key)) {
        const std::string name = field->Text();
        field->where().Blame([&] { model_.dtype = GetDType(name).name; });
      }
    }
  }

  void ReadPositions() {
    if (family_.keys.positions.empty()) return;
    const int64_t positions = config_.OptionalSize(family_.keys.positions);
    model_.max_tokens = std::max<int64_t>(positions - family_.reserved_positions, 0);
  }

  void ReadAttention() {
    const int64_t heads = config_.Size(family_.keys.heads);
    const int64_t given_kv_heads = config_.OptionalSize("num_key_value_heads");
    const int64_t kv_heads = given_kv_heads > 0 ? given_kv_heads : heads;
    const int64_t given_size = config_.OptionalSize("head_dim");
    const int64_t head_size = given_size > 0 ? given_size : hidden_ / heads;
    if (head_size == 0 || heads % kv_heads != 0) {
      throw config_.keys().where().Complain(
          fmt::format("{} heads do not go with a width of {} and {} heads of keys and values",
                      heads, hidden_, kv_heads));
    }

    Transformer::Attention& attention = model_.attention;
    attention.head_size = head_size;
    attention.heads = config_.Divide(family_.keys.heads, heads, ranks_);
    // With more ranks than those, each holds a copy of one.
    attention.kv_heads =
        ranks_ % kv_heads == 0 ? 1 : config_.Divide("num_key_value_heads", kv_heads, ranks_);

    const int64_t queries = attention.heads * head_size, keys = attention.kv_heads * head_size;
    const bool bias = HasBias("attention_bias");
    const bool qkv_bias = bias || IsOn("qkv_bias") || family_.biases == ModelFamily::Biases::kQkv;
    if (family_.fuses_qkv) {
      AddLinear(hidden_, queries + 2 * keys, qkv_bias);
    } else {
      AddLinear(hidden_, queries, qkv_bias);
      AddLinear(hidden_, keys, qkv_bias);
    }
    AddLinear(queries, hidden_, bias && ranks_ == 1);

    if (family_.qk_norms == ModelFamily::QkNorms::kEachHead || IsOn("qk_layernorm")) {
      for (const int64_t rows : {attention.heads, attention.kv_heads}) AddNorm(head_size, rows);
    } else if (family_.qk_norms == ModelFamily::QkNorms::kAllHeads) {
      for (const int64_t all : {heads, kv_heads}) AddNorm(all * head_size, 1);
    }
  }

  void ReadWindows() {
    if (family_.has_own_attention) return;
    const bool slides = family_.defaults.contains("sliding_window") &&
                        config_.Switch("use_sliding_window").value_or(true);
    const int64_t window = slides ? config_.OptionalSize("sliding_window") : 0;
    std::set<int64_t>& windows = model_.attention.windows;
    for (const Field& layer : config_.keys().Items("layer_types")) {
      windows.insert(layer.Choice({"full_attention", "sliding_attention"}) == 0 ? 0 : window);
    }
    if (!windows.empty()) return;
    windows.insert(window);
    if (family_.windows == ModelFamily::Windows::kInSomeLayers) windows.insert(0);
  }

  void ReadMlp() {
    const std::string& key = family_.keys.intermediate;
    const bool implied = family_.usual_widening > 0 && !config_.keys().Find(key);
    AddMlp(key, implied ? family_.usual_widening * hidden_ : config_.Size(key));
  }

  void AddMlp(const std::string& key, int64_t whole_size) {
    const int64_t size = config_.Divide(key, whole_size, ranks_);
    const bool bias = HasBias("mlp_bias");
    const bool together = family_.mlp == ModelFamily::Mlp::kGateWithUp;
    AddLinear(hidden_, together ? 2 * size : size, bias);
    AddLinear(size, hidden_, bias && ranks_ == 1);

    const std::string named = config_.keys().Text(family_.keys.activation);
    const std::string activation =
        FusedActivation(named.empty() ? family_.default_activation : named);
    if (activation.empty()) model_.notes.insert(fmt::format("'{}' cannot be fused", named));
    if (together || family_.has_chunked_mlp || activation.empty()) return;
    model_.linears.push_back(
        {hidden_, size, bias, family_.layout, activation, family_.mlp == ModelFamily::Mlp::kGated});
  }

  void ReadFeedForward() {
    Transformer::Experts& experts = model_.experts;
    // transformers reads either name.
    const bool local = config_.keys().Find("num_local_experts").has_value();
    if (family_.defaults.contains("num_experts")) {
      experts.count = config_.OptionalSize(local ? "num_local_experts" : "num_experts");
    }
    if (experts.count == 0) return ReadMlp();
    experts.per_token = config_.Size("num_experts_per_tok");
    const bool own_size = family_.defaults.contains("moe_intermediate_size");
    const std::string key = own_size ? "moe_intermediate_size" : family_.keys.intermediate;
    const int64_t size = config_.Divide(key, config_.Size(key), ranks_);
    experts.linears = {{hidden_, 2 * size, false}, {size, hidden_, false}};

    const std::string shared = "shared_expert_intermediate_size";
    if (family_.defaults.contains(shared)) {
      AddMlp(shared, config_.Size(shared));
      AddLinear(hidden_, 1, false);
    }
    const bool has_dense_layers = config_.OptionalSize("decoder_sparse_step") > 1 ||
                                  !config_.keys().Items("mlp_only_layers").empty();
    if (has_dense_layers) ReadMlp();
  }

  void ReadOutput() {
    model_.generates = family_.output == ModelFamily::Output::kLogits;
    if (model_.generates) {
      const int64_t words = (config_.Size("vocab_size") + ranks_ - 1) / ranks_;
      model_.outputs.push_back({hidden_, words, family_.has_logit_bias});
    } else if (family_.output == ModelFamily::Output::kPooler) {
      model_.outputs.push_back({hidden_, hidden_, true});
    }
  }

  const ModelConfig& config_;
  const ModelFamily& family_;
  int64_t ranks_, hidden_;
  Transformer model_;
};

}  // namespace

Transformer ReadTransformer(std::string_view text, const std::string& file, int64_t ranks) {
  const ModelConfig config(text, file);
  return TransformerReader(config, ranks).Read();
}

}  // namespace warptune
