#include "server/lookup/track_records.h"

#include <algorithm>

#include "server/lookup/neighbourhood.h"
#include "server/standings.h"
#include "tuner/build/failure.h"

namespace warptune {
namespace {

// The cache mode, determinism and the tag bear on which configuration wins, and not on what it
// computes.
std::string RecordKey(v1::Context context, const v1::Candidate& candidate) {
  context.mutable_problem()->clear_cache();
  context.mutable_problem()->clear_deterministic();
  context.mutable_problem()->clear_tag();
  return KeyButSizes(std::move(context)) + Identity(candidate);
}

// The nodes whose quarantines of the candidate `origin` has checked, and found not to hold for it.
std::set<std::string> Disputed(const v1::Candidate& candidate, const std::vector<v1::Fact>& facts,
                               const std::string& origin) {
  std::set<std::string> accusers;
  for (const v1::Fact& fact : facts) {
    const v1::Verification& check = fact.verification();
    if (check.disputes().empty() || fact.id().origin() != origin) continue;
    if (Identity(check.candidate()) != Identity(candidate)) continue;
    for (const v1::FactId& quarantine : check.disputes()) accusers.insert(quarantine.origin());
  }
  return accusers;
}

}  // namespace

bool TrackRecords::Index::Add(const v1::Context& context, const std::vector<v1::Fact>& facts,
                              const std::string& origin) {
  if (context.has_imported()) return true;
  const Shape shape = ShapeOf(context.problem());
  const auto pass = [&](const v1::Candidate& candidate) {
    if (records[RecordKey(context, candidate)].passed.insert(shape).second) ++version;
  };
  bool outdated = false;
  const auto fail = [&](const v1::Fact& fact, const auto& report) {
    if (!IsMisbehaviour(report.failure().kind())) return;
    auto& wrong = records[RecordKey(context, report.candidate())].wrong;
    if (Disputed(report.candidate(), facts, origin).contains(fact.id().origin())) {
      outdated |= wrong.contains(shape);
    } else if (wrong.emplace(shape, report.failure()).second) {
      ++version;
    }
  };
  for (const v1::Fact& fact : facts) {
    fail(fact, fact.trial());
    fail(fact, fact.quarantine());
    if (fact.has_verification()) pass(fact.verification().candidate());
    for (const v1::Race::Entrant& entrant : fact.race().entrants()) pass(entrant.candidate());
  }
  return !outdated;
}

const TrackRecords::Index& TrackRecords::CaughtUp(const Template& source) {
  const FactKind kinds = std::ranges::all_of(source.kernels, &Kernel::vouched)
                             ? FactKind::kFailure | FactKind::kQuarantine
                             : kDecisiveFacts;
  Index& index = indexes_[{source.name, kinds}];
  // The index moves on only if the database can be read.
  ChangeFeed::Serial serial = index.serial;
  const v1::WatchEvent event = changes_.Read(serial, source.name);
  const auto add = [&](const std::string& key, const v1::Context& context) {
    const std::vector<v1::Fact> facts = store_.Facts(key, kinds | FactKind::kVerification);
    return facts.empty() || index.Add(context, facts, store_.Origin());
  };
  const auto add_changed = [&](const v1::Context& context) {
    return add(ContextKey(context), context);
  };
  if (event.everything() || !std::ranges::all_of(event.changed(), add_changed)) {
    index = {.version = index.version + 1};
    for (const auto& [key, context] : ContextsWith(store_.database(), source.name, kinds)) {
      add(key, context);
    }
  }
  index.serial = serial;
  return index;
}

TrackRecord TrackRecords::Of(const Problem& problem, const v1::Candidate& candidate) {
  const std::lock_guard lock(mutex_);
  const auto& records = CaughtUp(problem.source()).records;
  if (records.empty()) return {};
  const auto record = records.find(RecordKey(problem.context(), candidate));
  return record == records.end() ? TrackRecord() : record->second;
}

uint64_t TrackRecords::Version(const Template& source) {
  const std::lock_guard lock(mutex_);
  return CaughtUp(source).version;
}

}  // namespace warptune
