#include "sweep/model_problems.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "runtime/dtype.h"

namespace warptune {
namespace {

class ModelItems {
 public:
  ModelItems(const Transformer& model, int bits, const v1::Query& settings)
      : model_(model), bits_(bits) {
    common_.set_dtype(std::string(settings.dtype().empty() ? std::string_view(model.dtype)
                                                           : GetDType(settings.dtype()).name));
    common_.set_tag(settings.tag());
  }

  // One pass through the model, in which each sequence has `queries` new tokens of `keys` in all.
  void AddPass(int64_t batch, int64_t queries, int64_t keys) {
    const int64_t tokens = batch * queries;
    for (const Transformer::Linear& linear : model_.linears) AddLinear(linear, tokens);
    for (const Transformer::Linear& linear : model_.outputs) {
      // The layer that gives logits is never quantised.
      model_.generates ? AddGemm(linear, batch) : AddLinear(linear, batch);
    }
    for (const Transformer::Linear& linear : model_.experts.linears) AddExperts(linear, tokens);
    for (const Transformer::Norm& norm : model_.norms) AddNorm(norm, tokens);
    for (const int64_t window : model_.attention.windows) {
      // A layer with a window caches no more keys than that.
      const bool trimmed = window > 0 && queries == 1;
      AddAttention(batch, queries, trimmed ? std::min(keys, window) : keys, window);
    }
  }

  std::vector<SweepItem> Take() && { return std::move(items_); }

 private:
  using Options = std::map<std::string, std::string>;

  SweepItem& Add(const std::string& template_name, const std::map<std::string, int64_t>& shape,
                 const Options& options) {
    if (items_.size() == kMaxSweepItems) {
      throw InvalidInput("these tokens and batches make over {} problems", kMaxSweepItems);
    }
    v1::Query& query = *items_.emplace_back().request.mutable_query() = common_;
    query.set_template_name(template_name);
    query.mutable_shape()->insert(shape.begin(), shape.end());
    query.mutable_options()->insert(options.begin(), options.end());
    return items_.back();
  }

  void AddLinear(const Transformer::Linear& linear, int64_t rows) {
    if (bits_ == 0) return AddGemm(linear, rows);
    if (!linear.activation.empty()) return;  // A quantised layer is not fused.
    Options options = {
        {"bits", std::to_string(bits_)}, {"scale_dtype", common_.dtype()}, {"zeros", "true"}};
    if (linear.bias) options["bias"] = "true";
    Add("quantized_gemm", {{"M", rows}, {"N", linear.outputs}, {"K", linear.inputs}}, options);
  }

  void AddGemm(const Transformer::Linear& linear, int64_t rows) {
    Options options = {{"layout", linear.layout}};
    if (linear.bias) options["bias"] = "true";
    if (linear.is_gate) {
      options["residual"] = "true";
      options["epilogue"] =
          fmt::format("{}({}) * residual", linear.activation, linear.bias ? "acc + bias" : "acc");
    } else if (!linear.activation.empty()) {
      options["epilogue"] = linear.activation;
    }
    SweepItem& item =
        Add("gemm", {{"M", rows}, {"N", linear.outputs}, {"K", linear.inputs}}, options);
    item.host_options["constant_b"] = "true";
  }

  void AddExperts(const Transformer::Linear& linear, int64_t tokens) {
    const Transformer::Experts& experts = model_.experts;
    Add("grouped_gemm",
        {{"M", tokens * experts.per_token},
         {"N", linear.outputs},
         {"K", linear.inputs},
         {"EXPERTS", experts.count}},
        {{"layout", linear.layout}});
  }

  void AddNorm(const Transformer::Norm& norm, int64_t tokens) {
    Options options = {{"weight", "true"}};
    if (norm.centred) options["bias"] = "true";
    Add(norm.centred ? "layernorm" : "rmsnorm",
        {{"M", tokens * norm.rows_per_token}, {"N", norm.width}}, options);
  }

  // Once the keys fill a window, transformers passes a mask, which holds the causality too.
  void AddAttention(int64_t batch, int64_t queries, int64_t keys, int64_t window) {
    Options options = {{"align", "top_left"}};
    if (window > 0 && keys >= window) {
      options["mask"] = "bool";
    } else if (model_.generates && queries > 1) {
      options["causal"] = "true";
    }
    const Transformer::Attention& attention = model_.attention;
    Add("attention",
        {{"BATCH", batch},
         {"HEADS", attention.heads},
         {"KV_HEADS", attention.kv_heads},
         {"QUERIES", queries},
         {"KEYS", keys},
         {"HEAD_SIZE", attention.head_size}},
        options);
  }

  const Transformer& model_;
  int bits_;
  v1::Query common_;
  std::vector<SweepItem> items_;
};

void KeepTemplate(const std::string& wanted, std::vector<SweepItem>& items) {
  std::set<std::string> used;
  std::erase_if(items, [&](const SweepItem& item) {
    return *used.insert(item.request.query().template_name()).first != Lower(wanted);
  });
  if (items.empty()) throw InvalidInput("this model uses {}, and not {}", Join(used), wanted);
}

}  // namespace

std::vector<SweepItem> ListModelItems(const Transformer& model, const ModelUse& use,
                                      const v1::Query& settings) {
  if (!settings.options().empty()) throw InvalidInput("a model's layers set their own options");
  const int64_t most = model.max_tokens > 0 ? model.max_tokens : INT64_MAX;
  std::vector<int64_t> lengths = use.tokens;
  if (lengths.empty()) {
    for (const int64_t usual : kUsualTokens) lengths.push_back(std::min(usual, most));
  }

  ModelItems listed(model, use.bits, settings);
  for (const int64_t batch : use.batches.empty() ? std::vector<int64_t>{1} : use.batches) {
    for (const int64_t length : lengths) {
      if (length > most) throw InvalidInput("this model takes at most {} tokens", most);
      listed.AddPass(batch, length, length);
      if (model.generates && length < most) listed.AddPass(batch, 1, length + 1);
    }
  }
  std::vector<SweepItem> items = std::move(listed).Take();
  if (!settings.template_name().empty()) KeepTemplate(settings.template_name(), items);
  return items;
}

}  // namespace warptune
