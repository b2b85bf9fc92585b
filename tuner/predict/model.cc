#include "tuner/predict/model.h"

#include <algorithm>

#include "tuner/predict/boosting.h"
#include "tuner/predict/fit.h"

namespace warptune {
namespace {

constexpr double kSmallRegret = 0.01;
constexpr double kUsualDistance = 1.5;  // in doublings of one dimension
constexpr double kSureDistance = 3;

template <class Item>
std::span<const Item> SpanOf(const google::protobuf::RepeatedField<Item>& field) {
  return {field.data(), static_cast<size_t>(field.size())};
}

double DoubtOf(const std::vector<std::vector<float>>& by_fold, size_t best) {
  double sum = 0;
  for (const std::vector<float>& scores : by_fold) sum += std::ranges::max(scores) - scores[best];
  return sum / static_cast<double>(by_fold.size());
}

}  // namespace

Model::Model(internal::Model fitted) : fitted_(std::move(fitted)) {
  for (const std::string& name : fitted_.inputs()) {
    columns_.emplace(name, kInputsOfPairing + columns_.size());
  }
  for (const internal::Precedent& precedent : fitted_.precedents()) {
    precedents_.Add(precedent.context());
  }
}

bool Model::Covers(const v1::Context& context) const {
  return score().in_use() && std::ranges::count(fitted_.dtypes(), context.problem().dtype()) > 0;
}

bool Model::HasSeen(const std::string& kernel) const {
  return std::ranges::count(fitted_.kernels(), KernelInput(kernel).name) > 0;
}

Model::Scores Model::Score(const v1::Context& context, std::span<const Row> rows) const {
  BatchColumn absent;
  absent.fill(kAbsent);
  std::vector<BatchColumn> of_problem(kInputsOfPairing + columns_.size(), absent);
  for (const auto& [name, value] : InputsOf(context)) {
    if (const auto column = columns_.find(name); column != columns_.end()) {
      of_problem[column->second].fill(value);
    }
  }

  std::vector<std::vector<float>> by_fold(fitted_.folds_size());
  for (size_t first = 0; first < rows.size(); first += kBatchRows) {
    const std::span batch = rows.subspan(first, std::min(kBatchRows, rows.size() - first));
    std::vector<BatchColumn> inputs = of_problem;
    for (size_t i = 0; i < batch.size(); ++i) {
      for (size_t column = 0; const float value : InputsOf(batch[i].pairing))
        inputs[column++][i] = value;
      for (const auto& [name, value] : batch[i].config) {
        if (const auto column = columns_.find(name); column != columns_.end()) {
          inputs[column->second][i] = value;
        }
      }
    }
    for (size_t fold = 0; const internal::Trees& trees : fitted_.folds()) {
      const BatchColumn scores = ScoreBatch(
          {SpanOf(trees.inputs()), SpanOf(trees.thresholds()), SpanOf(trees.leaves())}, inputs);
      for (size_t i = 0; i < batch.size(); ++i) {
        by_fold[fold].push_back(AssumedScore(batch[i].pairing) + scores[i]);
      }
      ++fold;
    }
  }

  std::vector<double> means(rows.size());
  for (const std::vector<float>& scores : by_fold) {
    for (size_t i = 0; i < rows.size(); ++i)
      means[i] += scores[i] / static_cast<double>(by_fold.size());
  }
  const double doubt = DoubtOf(by_fold, std::ranges::max_element(means) - means.begin());
  return {std::move(means), doubt};
}

double Model::Regret(const std::vector<PrecedentIndex::Found>& near, bool predicted) const {
  double sum = kUsualRegret;  // It counts as one problem.
  size_t count = 0;
  for (const PrecedentIndex::Found& found : near) {
    const internal::Precedent& precedent = fitted_.precedents(found.place);
    if (!precedent.has_model_regret()) continue;
    sum += predicted ? precedent.model_regret() : precedent.nearest_regret();
    if (++count == kFewestHeldOut) break;
  }
  return sum / static_cast<double>(count + 1);
}

bool Model::OpensWell(const std::vector<PrecedentIndex::Found>& near) const {
  if (near.empty() || !near.front().is_alike || near.front().distance > kSureDistance) return false;
  double sum = 0;
  size_t count = 0;
  for (const PrecedentIndex::Found& found : near) {
    const internal::Precedent& precedent = fitted_.precedents(found.place);
    if (!precedent.has_opening_regret()) continue;
    sum += precedent.opening_regret();
    ++count;
  }
  return count >= kFewestHeldOut && sum < kSmallRegret * static_cast<double>(count);
}

double ExpectedGain(double regret, double distance) {
  constexpr double kFarFactor = 3;  // how much more is left with nothing nearby
  const double remoteness = 1 / (1 + (kFarFactor - 1) * kUsualDistance / distance);
  return std::min(regret * kFarFactor * remoteness, 0.9);
}

}  // namespace warptune
