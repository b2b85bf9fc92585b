#include "tuner/predict/fit.h"

#include <algorithm>
#include <set>

#include "base/clock.h"
#include "base/text.h"
#include "tuner/predict/boosting.h"
#include "tuner/predict/held_out.h"

namespace warptune {
namespace {

constexpr float kOtherDeviceWeight = 0.06;
constexpr size_t kMostNamedInputs = 96;  // Words, such as tags, can have any number of values.
constexpr size_t kMostPrecedents = 4096;

class Fitter {
 public:
  explicit Fitter(const Examples& examples) : examples_(examples) {
    for (const Examples::Problem& problem : examples.problems()) entries_.push_back({&problem});
    // A key is a digest, so the first of them are a fair sample.
    std::ranges::sort(entries_, {}, [](const Entry& entry) {
      return std::pair<bool, std::string_view>(!entry->is_own, entry->key);
    });
    for (Entry& entry : entries_) {
      entry.first_row = rows_;
      rows_ += entry->trials.size();
    }
  }

  internal::Model Run(const std::stop_token& stop) && {
    model_.set_device_key(examples_.device_key());
    model_.mutable_score()->set_problems(entries_.size());
    model_.mutable_score()->set_trials(rows_);
    AddPrecedents();
    if (entries_.size() < kFewestHeldOut || !entries_[kFewestHeldOut - 1]->is_own) {
      return std::move(model_);
    }
    Survey();
    TestOnHeldOut(examples_, entries_, FitFolds(stop), model_);
    return std::move(model_);
  }

 private:
  using Entry = FoldedProblem;

  void AddPrecedents() {
    std::map<uint32_t, uint32_t> places;  // of configurations, among the model's candidates
    for (const Entry& entry :
         std::span(entries_).first(std::min(entries_.size(), kMostPrecedents))) {
      internal::Precedent& precedent = *model_.add_precedents();
      std::ignore = precedent.mutable_context()->ParseFromString(entry->context);
      precedent.set_best_us(entry->best_us);
      for (size_t i = 0; i < std::min(Examples::kLeaders, entry->trials.size()); ++i) {
        const auto& [config, speed, pairing] = entry->trials[i];
        if (speed == 0) break;
        const auto [place, is_new] = places.try_emplace(config, places.size());
        if (is_new) {
          const std::string& candidate = examples_.configs()[config].candidate;
          std::ignore = model_.add_candidates()->ParseFromString(candidate);
        }
        precedent.add_leaders(place->second);
      }
    }
  }

  // Deals the shapes out to the folds, and notes what has been seen on the model's own device.
  void Survey() {
    std::map<std::string, size_t> folds;
    std::set<std::string> dtypes;
    std::set<uint32_t> timed;  // inputs
    size_t launches = 0;
    for (Entry& entry : entries_) {
      v1::Context context;
      std::ignore = context.ParseFromString(entry->context);
      entry.fold = folds.try_emplace(FormatSizes(context.problem().shape()), folds.size() % kFolds)
                       .first->second;
      for (const auto& [config, speed, pairing] : entry->trials) {
        launches += pairing.launch ? 1 : 0;
        if (entry->is_own && speed > 0) timed.insert(examples_.configs()[config].kernel());
      }
      if (entry->is_own) dtypes.insert(context.problem().dtype());
    }
    for (const auto& [name, input] : examples_.input_names()) {
      if (timed.contains(input)) model_.add_kernels(name);
    }
    model_.mutable_dtypes()->Add(dtypes.begin(), dtypes.end());
    model_.set_needs_launches(2 * launches > rows_);
  }

  template <class OfTrial>
  std::vector<float> Column(const OfTrial& of_trial) const {
    std::vector<float> column;
    column.reserve(rows_);
    for (const Entry& entry : entries_) {
      for (const Examples::Trial& trial : entry->trials) column.push_back(of_trial(entry, trial));
    }
    return column;
  }

  // Those that the most trials have, with their names, in an order that their arrival cannot
  // change.
  std::vector<std::pair<std::string, uint32_t>> CommonInputs() const {
    std::vector<size_t> counts(examples_.input_names().size());
    for (const Entry& entry : entries_) {
      for (const auto& [input, value] : entry->inputs) counts[input] += entry->trials.size();
      for (const Examples::Trial& trial : entry->trials) {
        for (const auto& [input, value] : examples_.configs()[trial.config].inputs) ++counts[input];
      }
    }
    std::vector<std::pair<std::string, uint32_t>> inputs(examples_.input_names().begin(),
                                                         examples_.input_names().end());
    std::ranges::stable_sort(inputs, std::greater(),
                             [&](const auto& input) { return counts[input.second]; });
    inputs.resize(std::min(inputs.size(), kMostNamedInputs));
    return inputs;
  }

  std::vector<BinnedInput> BinInputs(const std::stop_token& stop) {
    std::vector<BinnedInput> binned;
    binned.reserve(kInputsOfPairing + kMostNamedInputs);
    for (size_t i = 0; i < kInputsOfPairing; ++i) {
      binned.emplace_back(
          Column([i](const Entry&, const auto& trial) { return InputsOf(trial.pairing)[i]; }));
    }
    for (const auto& [name, input] : CommonInputs()) {
      ThrowIfStopped(stop);
      model_.add_inputs(name);
      binned.emplace_back(Column([this, wanted = input](const Entry& entry, const auto& trial) {
        for (const auto* inputs : {&entry->inputs, &examples_.configs()[trial.config].inputs}) {
          for (const auto& [place, value] : *inputs) {
            if (place == wanted) return value;
          }
        }
        return kAbsent;
      }));
    }
    return binned;
  }

  // Returns each row's score by the trees that have not seen its shape.
  std::vector<float> FitFolds(const std::stop_token& stop) {
    const std::vector<BinnedInput> inputs = BinInputs(stop);
    const auto speeds = Column([](const Entry&, const auto& trial) { return trial.speed; });
    std::vector<float> held_out(rows_);
    for (size_t fold = 0; fold < kFolds; ++fold) {
      std::vector<RowGroup> groups;
      for (const Entry& entry : entries_) {
        if (entry.fold == fold) continue;
        groups.push_back({entry.first_row, entry.first_row + entry->trials.size(),
                          entry->is_own ? 1 : kOtherDeviceWeight});
      }
      auto scores =
          Column([](const Entry&, const auto& trial) { return AssumedScore(trial.pairing); });
      const BoostedTrees trees = Boost(inputs, speeds, std::move(groups), scores, fold, stop);
      ThrowIfStopped(stop);
      internal::Trees& kept = *model_.add_folds();
      kept.mutable_inputs()->Add(trees.inputs.begin(), trees.inputs.end());
      kept.mutable_thresholds()->Add(trees.thresholds.begin(), trees.thresholds.end());
      kept.mutable_leaves()->Add(trees.leaves.begin(), trees.leaves.end());
      for (const Entry& entry : entries_) {
        if (entry.fold != fold) continue;
        std::copy_n(&scores[entry.first_row], entry->trials.size(), &held_out[entry.first_row]);
      }
    }
    return held_out;
  }

  const Examples& examples_;
  std::vector<Entry> entries_;  // in the order of the precedents and the rows
  size_t rows_ = 0;
  internal::Model model_;
};

}  // namespace

internal::Model FitModel(const Examples& examples, const std::stop_token& stop) {
  return Fitter(examples).Run(stop);
}

}  // namespace warptune
