#include "server/pages/problem_index.h"

#include <algorithm>

namespace warptune::pages {

Listing ProblemIndex::List(const Choice& choice) {
  const std::lock_guard lock(mutex_);
  CatchUp();
  const Filter filter(choice.filter);
  std::map<std::string, std::shared_ptr<const Template>> sources;
  std::vector<Entry*> chosen;
  Listing listing{.stored = std::ssize(entries_)};
  for (auto& [key, entry] : entries_) {
    const std::string& name = entry.tally.template_name;
    if (!choice.template_name.empty() && name != choice.template_name) continue;
    const auto [source, fresh] = sources.try_emplace(name);
    if (fresh) source->second = find_(name);
    if (entry.source != source->second) entry = {entry.tally, source->second};
    if (!filter.admits_all() && !filter.Admits(WordsOf(entry))) continue;
    chosen.push_back(&entry);
    listing.trials += entry.tally.timed + entry.tally.failed;
    listing.failed += entry.tally.failed;
  }
  listing.chosen = std::ssize(chosen);
  std::ranges::sort(chosen, std::greater(), [](Entry* entry) { return entry->tally.last_fact; });
  chosen.resize(std::min(chosen.size(), choice.most));

  listing.rows = "[";
  for (Entry* entry : chosen) {
    if (!listing.keys.empty()) listing.rows += ',';
    listing.rows += RowOf(*entry);
    listing.keys.push_back(entry->tally.context_key);
  }
  listing.rows += ']';
  return listing;
}

void ProblemIndex::CatchUp() {
  const LogPosition end = EndOfLog(store_.database());
  if (end.epoch != position_.epoch || end.last_fact < position_.last_fact) {
    entries_.clear();
    position_ = {end.epoch};
  }
  for (FactTally& gained : TallyFacts(store_.database(), position_, end)) {
    Entry& entry = entries_[gained.context_key];
    gained.timed += entry.tally.timed;
    gained.failed += entry.tally.failed;
    entry.tally = std::move(gained);
    entry.row.clear();
  }
  position_ = end;
}

const std::string& ProblemIndex::WordsOf(Entry& entry) {
  if (entry.words.empty()) entry.words = Label(ContextOf(entry), entry.source.get()).Words();
  return entry.words;
}

const std::string& ProblemIndex::RowOf(Entry& entry) {
  if (!entry.row.empty()) return entry.row;
  const FactTally& tally = entry.tally;
  const v1::Context context = ContextOf(entry);
  Json row =
      Outcome(store_, tally.context_key, context, entry.source.get()).ToJson(context, entry.source);
  row.update(Label(context, entry.source.get()).ToJson());
  row["key"] = tally.context_key;
  row["trials"] = tally.timed + tally.failed;
  row["failed"] = tally.failed;
  row["unix_ms"] = RecordedUnixMs(store_.database(), tally.last_fact);
  return entry.row = Serialize(row);
}

// If it has been pruned just now, the next listing will not have it.
v1::Context ProblemIndex::ContextOf(const Entry& entry) {
  return FindContext(store_.database(), entry.tally.context_key).value_or(v1::Context());
}

}  // namespace warptune::pages
