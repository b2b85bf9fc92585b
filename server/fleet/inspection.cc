#include "server/fleet/inspection.h"

#include <algorithm>
#include <cmath>

#include "base/digest.h"
#include "base/text.h"
#include "tuner/manifest/problem.h"

namespace warptune {
namespace {

constexpr size_t kMaxFactBytes = 256 << 10;
constexpr size_t kMaxContextBytes = 64 << 10;
constexpr int64_t kMaxMissCount = int64_t{1} << 44;  // so that a fleet's sum cannot overflow

using Settings = google::protobuf::Map<std::string, v1::Value>;

void Demand(bool holds, const char* otherwise) {
  if (!holds) throw InvalidInput("{}", otherwise);
}

// Names are printed as they are, so they hold nothing that a terminal would act on.
void CheckText(std::string_view text) {
  for (const unsigned char c : text) {
    Demand((c >= ' ' && c != 0x7f) || c == '\t' || c == '\n', "a name holds a control character");
  }
}

void CheckValue(const v1::Value& value, bool measured) {
  Demand(std::isfinite(value.float_value()), "a value is not a finite number");
  if (measured) CheckText(value.string_value());
  for (const v1::Value& item : value.list_value().values()) CheckValue(item, measured);
}

// `measured` is false for another tuner's results, whose text is whatever its file held. They are
// never shown as results.
void CheckSettings(const Settings& settings, bool measured) {
  for (const auto& [name, value] : settings) {
    if (measured) CheckText(name);
    CheckValue(value, measured);
  }
}

void CheckCandidate(const v1::Candidate& candidate, bool measured) {
  if (measured) {
    Demand(!candidate.kernel().empty(), "it names no kernel");
    CheckText(candidate.kernel());
    CheckText(candidate.kernel_key());
  }
  CheckSettings(candidate.config(), measured);
}

bool IsDuration(double value) { return std::isfinite(value) && value >= 0; }

void CheckTiming(const v1::Timing& timing) {
  Demand(IsDuration(timing.median_us()) && timing.median_us() > 0 && IsDuration(timing.min_us()) &&
             IsDuration(timing.spread_us()),
         "a time is not a positive number");
}

void CheckFailure(const v1::Failure& failure) {
  Demand(v1::Failure::Kind_IsValid(failure.kind()) && IsDuration(failure.limit_s()),
         "its failure is of no known kind");
}

void CheckId(const v1::FactId& id) {
  Demand(IsDigest(id.origin()) && id.sequence() > 0 && id.sequence() <= INT64_MAX,
         "an origin or a sequence number is malformed");
}

void CheckTrial(const v1::Trial& trial, bool measured) {
  CheckCandidate(trial.candidate(), measured);
  Demand(trial.has_timing() || trial.has_failure(), "a trial has no outcome");
  Demand(std::isfinite(trial.compile_ms()), "a compile time is not a finite number");
  trial.has_timing() ? CheckTiming(trial.timing()) : CheckFailure(trial.failure());
}

void CheckRace(const v1::Race& race, const v1::FactId& id) {
  Demand(!race.entrants().empty(), "a race has no winner");
  Demand(IsDuration(race.search().time_s()), "a search's time is not a duration");
  for (const v1::Race::Entrant& entrant : race.entrants()) {
    CheckCandidate(entrant.candidate(), true);
    CheckTiming(entrant.timing());
  }
  for (const v1::FactId& older : race.supersedes()) {
    CheckId(older);
    Demand(older.origin() != id.origin() || older.sequence() < id.sequence(),
           "a race supersedes itself or a later one");
  }
  Demand(std::ranges::all_of(race.informed_by(), IsDigest), "an origin is malformed");
}

void CheckRemoval(const v1::Fact& fact) {
  Demand(fact.has_prune() || IsDigest(fact.revocation().origin()), "it revokes no valid origin");
  for (const auto& [origin, horizon] : fact.prune().horizons()) {
    Demand(IsDigest(origin) && horizon.sequence() <= INT64_MAX, "a prune's horizon is malformed");
  }
}

void CheckFact(const v1::Context* context, const v1::Fact& fact) {
  CheckId(fact.id());
  Demand(fact.body_case() != v1::Fact::BODY_NOT_SET, "it is of an unknown kind; upgrade warptune");
  const bool removal = fact.has_revocation() || fact.has_prune();
  Demand(removal == (context == nullptr), "only a revocation or a prune has no context");
  if (removal) return CheckRemoval(fact);
  if (fact.has_trial()) return CheckTrial(fact.trial(), !context->has_imported());
  Demand(!context->has_imported(), "another tuner's results can only be trials");
  if (fact.has_race()) return CheckRace(fact.race(), fact.id());
  if (fact.has_verification()) return CheckCandidate(fact.verification().candidate(), true);
  CheckCandidate(fact.quarantine().candidate(), true);
  CheckFailure(fact.quarantine().failure());
}

// Returns its key.
std::string CheckContext(const v1::Context& context, std::string_view imported_key) {
  Demand(context.ByteSizeLong() <= kMaxContextBytes, "a context is too large");
  if (context.has_imported()) {
    Demand(IsDigest(imported_key) && !context.has_problem(), "an imported context is malformed");
    return fmt::format("{}{}", kImportedKeyPrefix, imported_key);
  }
  const v1::Problem& problem = context.problem();
  for (const std::string* name :
       {&context.template_name(), &context.device_key(), &problem.dtype()}) {
    Demand(!name->empty(), "a context lacks its template, device or dtype");
    CheckText(*name);
  }
  CheckText(context.toolchain());
  CheckText(problem.tag());
  Demand(v1::CacheMode_IsValid(problem.cache()), "a cache mode is unknown");
  for (const auto& [name, size] : problem.shape()) {
    CheckText(name);
    Demand(size > 0, "a size is not positive");
  }
  CheckSettings(problem.options(), true);
  return ContextKey(context);
}

// Runs the check, which is of `count` things.
template <class Check>
void RefuseUnless(Delivery& delivery, size_t count, const Check& check) {
  try {
    check();
  } catch (const Error& error) {
    if (delivery.complaint.empty()) delivery.complaint = error.what();
    delivery.refused += count;
  }
}

Delivery::Group InspectGroup(const v1::Page::Group& group, Delivery& delivery) {
  Delivery::Group checked{.context = &group.context()};
  if (group.has_context()) checked.key = CheckContext(group.context(), group.imported_key());
  checked.rows.reserve(group.facts_size());
  // A configuration is a map, whose nodes would otherwise each be allocated and freed.
  alignas(std::max_align_t) char scratch[16 << 10];
  for (const std::string& body : group.facts()) {
    google::protobuf::Arena arena(scratch, sizeof scratch);
    v1::Fact& fact = *v1::Fact::default_instance().New(&arena);
    RefuseUnless(delivery, 1, [&] {
      Demand(body.size() <= kMaxFactBytes, "a fact is too large");
      Demand(Parse(body, fact), "a fact is corrupt");
      CheckFact(group.has_context() ? &group.context() : nullptr, fact);
      FactRow row = FactRow::Of(group.context(), fact, body);
      Demand(row.family.has_value(), "emulated results and shortages stay on their node");
      checked.rows.push_back(std::move(row));
    });
  }
  return checked;
}

}  // namespace

Delivery Inspect(const v1::Page& page) {
  Delivery delivery;
  for (const v1::Page::Group& group : page.groups()) {
    RefuseUnless(delivery, group.facts_size(), [&] {
      Delivery::Group checked = InspectGroup(group, delivery);
      if (!checked.rows.empty()) delivery.groups.push_back(std::move(checked));
    });
  }
  return delivery;
}

Delivery Inspect(const v1::Page& page, const MissCounts& misses) {
  Delivery delivery = Inspect(page);
  for (const v1::MissCount& miss : misses) {
    RefuseUnless(delivery, 1, [&] {
      Demand(IsShareableMiss(miss.context()) && IsDigest(miss.origin()) && miss.count() > 0 &&
                 miss.count() <= kMaxMissCount,
             "a miss is malformed");
      delivery.misses.push_back({CheckContext(miss.context(), ""), &miss});
    });
  }
  return delivery;
}

AuditRules StoredFactRules() {
  const auto check_context = [](const std::string& key, const v1::Context& context) {
    Demand(context.has_imported() || CheckContext(context, "") == key, "that is not its key");
  };
  return {check_context, CheckFact};
}

}  // namespace warptune
