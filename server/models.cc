#include "server/models.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/digest.h"
#include "db/tallies.h"
#include "server/latest_trials.h"
#include "tuner/predict/fit.h"

namespace warptune {
namespace {

constexpr int kWayOfFitting = 1;  // goes up when a stored model would be read amiss
constexpr size_t kMostModels = 256;

// Up to here a fit takes no time to speak of. Beyond, a caller waits for one only after such
// growth.
constexpr int64_t kFactsAlwaysRefitted = 2'000;
constexpr double kGrowthWorthWaiting = 1.05;

bool KnowsAll(const Model* model, const internal::Model::Source& source) {
  return model != nullptr &&
         model->fitted().source().SerializeAsString() == source.SerializeAsString();
}

bool KnowsMost(const Model* model, const internal::Model::Source& source) {
  if (model == nullptr || source.facts() <= kFactsAlwaysRefitted) return KnowsAll(model, source);
  const internal::Model::Source& known = model->fitted().source();
  return known.generation() == source.generation() &&
         static_cast<double>(source.facts()) <
             kGrowthWorthWaiting * static_cast<double>(known.facts());
}

// Another backend has other kernels, and an emulator's times say nothing of a device's.
bool Teaches(const v1::Context& context, const std::string& device_key) {
  const auto kind = [](std::string_view key) { return key.substr(0, key.find('/')); };
  return !context.has_imported() && kind(context.device_key()) == kind(device_key);
}

// On the inputs of those trials; empty if there is none. Unlike the deciding one, it is the same on
// every node.
v1::Race LatestRaceOf(const std::vector<v1::Trial>& trials, std::vector<v1::Fact> races) {
  const auto timed = std::ranges::find_if(trials, &v1::Trial::has_timing);
  std::erase_if(races, [&](const v1::Fact& fact) {
    return timed == trials.end() || fact.race().inputs_key() != timed->inputs_key();
  });
  return races.empty() ? v1::Race() : std::ranges::max_element(races, {}, RecordedOrder)->race();
}

}  // namespace

std::shared_ptr<const Model> Models::Latest(const v1::Context& context) {
  return EntryOf({context.template_name(), context.device_key()}).model;
}

std::shared_ptr<const Model> Models::Fresh(const v1::Context& context, int64_t most_trials,
                                           const std::stop_token& stop, int64_t fewest_problems) {
  return Fresh(Key(context.template_name(), context.device_key()), most_trials, stop,
               fewest_problems);
}

std::shared_ptr<const Model> Models::Fresh(const Key& key, int64_t most_trials,
                                           const std::stop_token& stop, int64_t fewest_problems) {
  const Entry entry = EntryOf(key);
  if (entry.complete_at == EndOfLog(store_.database())) return entry.model;
  internal::Model::Source source = SourceOf(key);
  if (KnowsMost(entry.model.get(), source) || source.facts() > most_trials ||
      source.contexts() < fewest_problems) {
    return entry.model;
  }
  std::shared_ptr<const Model> model = Fit(key, std::move(source), stop);
  Keep(key, {model});
  return model;
}

void Models::Refit(const std::stop_token& stop) {
  for (const Key& key : Keys()) {
    const LogPosition end = EndOfLog(store_.database());
    Entry entry = EntryOf(key);
    if (entry.complete_at == end) continue;
    internal::Model::Source source = SourceOf(key);
    if (!KnowsAll(entry.model.get(), source)) entry.model = Fit(key, std::move(source), stop);
    Keep(key, {entry.model, end});
  }
}

void Models::RefitQuickly() {
  const std::vector<Key> keys = Keys();
  if (keys.empty() || access(folder_.parent_path().c_str(), W_OK) != 0) return;
  if (EndOfLog(store_.database()).last_fact > kBriefFit) return;  // Even counting takes a while.
  for (const Key& key : keys) Fresh(key, kQuickFit, {}, kFewestHeldOut);
}

Models::Entry Models::EntryOf(const Key& key) {
  std::unique_lock lock(mutex_);
  if (const auto entry = entries_.find(key); entry != entries_.end()) return entry->second;
  lock.unlock();
  Entry loaded{Load(key)};
  lock.lock();
  if (entries_.size() >= kMostModels) entries_.clear();
  return entries_.try_emplace(key, std::move(loaded)).first->second;
}

std::vector<Models::Key> Models::Keys() {
  const std::lock_guard lock(mutex_);
  std::vector<Key> keys;
  keys.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) keys.push_back(key);
  return keys;
}

std::shared_ptr<const Model> Models::Fit(const Key& key, internal::Model::Source source,
                                         const std::stop_token& stop) {
  // Another of the home's processes may have done it.
  if (auto stored = Load(key); KnowsAll(stored.get(), source)) return stored;
  const auto& [template_name, device_key] = key;
  Examples examples(device_key);
  for (StoredContext& stored : store_.Contexts(template_name)) {
    ThrowIfStopped(stop);
    const v1::Context context = std::move(stored.context);  // Its memory goes to the examples.
    if (!Teaches(context, device_key)) continue;
    const std::vector<v1::Trial> trials = LatestTrials(stored.key, store_);
    examples.Add(context, trials, LatestRaceOf(trials, store_.Facts(stored.key, FactKind::kRace)));
  }
  internal::Model fitted = FitModel(examples, stop);
  *fitted.mutable_source() = std::move(source);
  if (!fitted.folds().empty()) Save(key, fitted);
  return std::make_shared<const Model>(std::move(fitted));
}

void Models::Keep(const Key& key, Entry entry) {
  const std::shared_ptr<const Model> model = entry.model;
  {
    const std::lock_guard lock(mutex_);
    std::swap(entries_[key], entry);
  }
  if (model == entry.model) return;
  for (const Model* each : {model.get(), entry.model.get()}) {
    if (each != nullptr && each->score().in_use())
      return on_change_(each->fitted().precedents(0).context());
  }
}

internal::Model::Source Models::SourceOf(const Key& key) {
  internal::Model::Source source;
  source.set_generation(Generation());
  const auto [contexts, facts, last_fact] = TallyTemplate(store_.database(), key.first);
  source.set_contexts(contexts);
  source.set_facts(facts);
  source.set_last_fact(last_fact);
  return source;
}

std::string Models::Generation() {
  if (!store_.database().Exists()) return "";
  return fmt::format("{} {} {}", kWayOfFitting, store_.Origin(), EndOfLog(store_.database()).epoch);
}

fs::path Models::PathOf(const Key& key) const {
  return folder_ / KeyBuilder().Add("template", key.first).Add("device", key.second).Finish();
}

// A file is a digest, and then what that is of. A damaged one is as good as none.
std::shared_ptr<const Model> Models::Load(const Key& key) {
  const std::string file = ReadFile(PathOf(key)).value_or("");
  const size_t digest_size = std::min(file.find('\n'), file.size());
  const std::string body = file.substr(std::min(digest_size + 1, file.size()));
  internal::Model fitted;
  if (file.empty() || file.substr(0, digest_size) != Digest(body) ||
      !fitted.ParseFromString(body) || fitted.source().generation() != Generation()) {
    return nullptr;
  }
  return std::make_shared<const Model>(std::move(fitted));
}

void Models::Save(const Key& key, const internal::Model& model) const try {
  const std::string body = model.SerializeAsString();
  CreateDirectories(folder_);
  ReplaceFile(PathOf(key), Digest(body) + '\n' + body);
} catch (const Error&) {
  return;  // The home may be full or read-only, and this process has the model anyway.
}

}  // namespace warptune
