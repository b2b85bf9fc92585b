#include "server/lookup/change_feed.h"

namespace warptune {
namespace {

constexpr size_t kRecentChanges = 4096;

// Past this many facts, reading them would delay a lookup more than starting afresh.
constexpr int64_t kMostFactsFollowed = 100'000;

template <class Slots>
auto& SlotOf(Slots& slots, const std::string& name) {
  return slots[std::hash<std::string>()(name) % slots.size()];
}

}  // namespace

ChangeFeed::Serial ChangeFeed::Refresh() {
  const LogPosition glimpse = EndOfLog(database_);
  const std::lock_guard lock(mutex_);
  if (glimpse == position_) return last_;

  // Another thread may have read further in the meantime.
  const LogPosition end = EndOfLog(database_);
  const int64_t added = position_ ? end.last_fact - position_->last_fact : -1;
  if (added < 0 || added > kMostFactsFollowed || end.epoch != position_->epoch) {
    last_upheaval_ = ++last_;
    recent_.clear();
  } else if (added > 0) {
    for (const auto& [key, context] : ContextsChanged(database_, *position_, end)) {
      if (context.has_imported()) continue;
      Add(context);
      SlotOf(by_context_, key) = last_;
    }
  }
  position_ = end;
  return last_;
}

void ChangeFeed::Announce(const v1::Context& context) {
  const std::lock_guard lock(mutex_);
  Add(context);
}

void ChangeFeed::Add(const v1::Context& context) {
  SlotOf(by_template_, context.template_name()) = ++last_;
  recent_.push_back({context.template_name(), context.SerializeAsString()});
  if (recent_.size() > kRecentChanges) recent_.pop_front();
}

bool ChangeFeed::ChangedSince(Serial serial, const LastChanges& changes,
                              const std::string& name) const {
  const std::lock_guard lock(mutex_);
  return last_upheaval_ > serial || SlotOf(changes, name) > serial;
}

bool ChangeFeed::ContextChangedSince(Serial serial, const std::string& context_key) const {
  return ChangedSince(serial, by_context_, context_key);
}

bool ChangeFeed::TemplateChangedSince(Serial serial, const std::string& template_name) const {
  return ChangedSince(serial, by_template_, template_name);
}

v1::WatchEvent ChangeFeed::Read(Serial& serial, const std::string& template_name) const {
  const std::lock_guard lock(mutex_);
  const size_t unread = last_ - std::exchange(serial, last_);
  v1::WatchEvent event;
  event.set_everything(unread > recent_.size());
  if (event.everything()) return event;
  for (auto change = recent_.end() - unread; change != recent_.end(); ++change) {
    if (template_name.empty() || change->template_name == template_name) {
      std::ignore = event.add_changed()->ParseFromString(change->context);
    }
  }
  return event;
}

}  // namespace warptune
