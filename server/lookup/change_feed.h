#pragma once

#include <array>
#include <deque>
#include <mutex>
#include <optional>
#include <string>

#include "db/changes.h"
#include "warptune/v1/service.pb.h"

namespace warptune {

// Follows the database, whoever writes to it, and numbers the changes that can alter a lookup's
// answer. Its memory is bounded: when in doubt, it says that more has changed. Thread-safe.
class ChangeFeed {
 public:
  using Serial = uint64_t;  // 0 is before everything

  explicit ChangeFeed(Database& database) : database_(database) {}

  // Catches up, and returns the last change's number.
  Serial Refresh();

  // The answers for the context's template may have changed without a new fact.
  void Announce(const v1::Context& context);

  // These say what the last Refresh() knew.
  bool ContextChangedSince(Serial serial, const std::string& context_key) const;
  bool TemplateChangedSince(Serial serial, const std::string& template_name) const;

  // What has happened to the template, or to all if the name is empty. Advances `serial`.
  v1::WatchEvent Read(Serial& serial, const std::string& template_name) const;

 private:
  // By a hash of the name, so one may take another's change for its own.
  using LastChanges = std::array<Serial, 4096>;

  struct Change {
    std::string template_name;
    std::string context;  // serialised: the message is several times as large, and in many pieces
  };

  void Add(const v1::Context& context);  // needs the mutex
  bool ChangedSince(Serial serial, const LastChanges& changes, const std::string& name) const;

  Database& database_;
  mutable std::mutex mutex_;
  std::optional<LogPosition> position_;
  Serial last_ = 0;
  Serial last_upheaval_ = 0;  // when everything changed
  LastChanges by_context_{}, by_template_{};
  std::deque<Change> recent_;  // the last changes, ending with `last_`
};

}  // namespace warptune
