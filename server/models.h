#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>

#include "db/changes.h"
#include "tuner/predict/model.h"

namespace warptune {

// A home's models: one for each template and kind of device, which a context names. They are kept
// as files, so that other processes need not fit them again. Thread-safe.
class Models {
 public:
  // How many trials a fit may have to read, for callers who can wait a moment, and a few seconds.
  static constexpr int64_t kQuickFit = 20'000, kBriefFit = 200'000;

  Models(Store& store, fs::path folder) : store_(store), folder_(std::move(folder)) {}

  // Set it before any other call. It gets a context of a template whose predictions have changed.
  void OnChange(std::function<void(const v1::Context&)> listener) {
    on_change_ = std::move(listener);
  }

  // The last that was fitted, or null. It never fits, but has Refit() see to this model.
  std::shared_ptr<const Model> Latest(const v1::Context& context);

  // The same, but it fits first if the trials have changed much, and are not over `most_trials`.
  // With fewer than `fewest_problems` it does not trouble to.
  std::shared_ptr<const Model> Fresh(const v1::Context& context, int64_t most_trials,
                                     const std::stop_token& stop, int64_t fewest_problems);

  // Fits each model that has been asked for, unless it knows every trial.
  void Refit(const std::stop_token& stop);

  // For a process that is about to end: has Fresh() keep those for the next, if that is quick.
  void RefitQuickly();

 private:
  using Key = std::pair<std::string, std::string>;  // the template's name, and the device key

  struct Entry {
    std::shared_ptr<const Model> model;
    std::optional<LogPosition> complete_at = {};  // it knew every trial then
  };

  Entry EntryOf(const Key& key);
  std::vector<Key> Keys();
  std::shared_ptr<const Model> Fresh(const Key& key, int64_t most_trials,
                                     const std::stop_token& stop, int64_t fewest_problems);
  std::shared_ptr<const Model> Fit(const Key& key, internal::Model::Source source,
                                   const std::stop_token& stop);
  void Keep(const Key& key, Entry entry);

  internal::Model::Source SourceOf(const Key& key);
  std::string Generation();
  fs::path PathOf(const Key& key) const;
  std::shared_ptr<const Model> Load(const Key& key);
  void Save(const Key& key, const internal::Model& model) const;

  Store& store_;
  const fs::path folder_;
  std::function<void(const v1::Context&)> on_change_ = [](const v1::Context&) {};
  std::mutex mutex_;
  std::map<Key, Entry> entries_;
};

}  // namespace warptune
