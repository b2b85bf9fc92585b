#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "db/changes.h"

namespace warptune {

// The facts that one context gained.
struct FactTally {
  std::string context_key;
  std::string template_name;
  int64_t timed = 0, failed = 0;  // trials
  int64_t last_fact = 0;          // its place in the log
};

// For each context that gained any between two positions of one epoch. No fact's body is read.
std::vector<FactTally> TallyFacts(Database& database, LogPosition from, LogPosition to);

// The trials, races and quarantines of one template. Within an epoch, these change with every new
// one.
struct TemplateTally {
  int64_t contexts = 0, facts = 0, last_fact = 0;
};
TemplateTally TallyTemplate(Database& database, const std::string& template_name);

// Of those that have a context.
std::vector<std::string> TemplateNames(Database& database);

std::optional<v1::Context> FindContext(Database& database, const std::string& key);

// When the fact at this place in the log was recorded; 0 if it is gone.
int64_t RecordedUnixMs(Database& database, int64_t fact);

// Gives the bytes of each v1::Fact that is a trial, in order of arrival, without keeping them.
void ForEachTrial(Database& database, const std::string& context_key,
                  const std::function<void(std::string_view)>& visit);

}  // namespace warptune
