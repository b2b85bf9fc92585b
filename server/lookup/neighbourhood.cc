#include "server/lookup/neighbourhood.h"

#include <algorithm>

#include "db/fact_row.h"
#include "runtime/outline.h"
#include "runtime/ranking.h"
#include "tuner/manifest/problem.h"

namespace warptune {
namespace {

// A device key begins "backend/arch/".
std::string FamilyKey(v1::Context context) {
  context.set_device_key(FamilyOf(context.device_key()));
  context.clear_toolchain();
  if (context.function()) context.mutable_problem()->mutable_options()->erase(kSpecialization);
  return KeyButSizes(std::move(context));
}

}  // namespace

std::string KeyButSizes(v1::Context context) {
  for (auto& dimension : *context.mutable_problem()->mutable_shape()) dimension.second = 1;
  return ContextKey(context);
}

bool AreNeighbours(const v1::Context& a, const v1::Context& b) {
  return FamilyKey(a) == FamilyKey(b);
}

void Neighbourhood::Index::Add(StoredContext stored) {
  if (stored.context.has_imported() || !keys.insert(stored.key).second) return;
  const auto tuned = std::make_shared<const StoredContext>(std::move(stored));
  const v1::Context& context = tuned->context;
  Members& members = families[FamilyKey(context)][{context.device_key(), context.toolchain()}];
  members.tuned.push_back(tuned);
  members.shapes.Add(LogShape(context.problem().shape()));
}

Neighbourhood::Index& Neighbourhood::CaughtUp(const std::string& template_name) {
  Index& index = indexes_[template_name];
  // The index moves on only if the database can be read.
  ChangeFeed::Serial serial = index.serial;
  const v1::WatchEvent event = changes_.Read(serial, template_name);
  if (event.everything()) {
    index = {};
    for (StoredContext& each : ContextsWith(database_, template_name, FactKind::kRace)) {
      index.Add(std::move(each));
    }
  }
  for (const v1::Context& context : event.changed()) {
    std::string key = ContextKey(context);
    if (!index.keys.contains(key) && HasRace(database_, key)) index.Add({std::move(key), context});
  }
  index.serial = serial;
  return index;
}

const Neighbourhood::Family& Neighbourhood::FamilyAt(const std::string& template_name,
                                                     const std::string& key) {
  static const Family none;
  const Index& index = CaughtUp(template_name);
  const auto family = index.families.find(key);
  return family == index.families.end() ? none : family->second;
}

std::vector<std::string> Neighbourhood::Toolchains(const v1::Context& context) {
  const std::string family_key = FamilyKey(context);
  const std::lock_guard lock(mutex_);
  std::vector<std::string> toolchains;
  for (const auto& [setting, members] : FamilyAt(context.template_name(), family_key)) {
    if (setting.first == context.device_key()) toolchains.push_back(setting.second);
  }
  return toolchains;
}

std::vector<Neighbourhood::Neighbour> Neighbourhood::Find(const v1::Context& context, size_t most) {
  const LogShape wanted(context.problem().shape());
  const std::string family_key = FamilyKey(context);
  const std::lock_guard lock(mutex_);

  // Ties go by key, so that the order in which facts came does not matter.
  const auto rank = [](const Neighbour& each) { return std::tie(each.distance, each.tuned->key); };
  std::vector<Neighbour> nearest;
  for (const auto& [setting, members] : FamilyAt(context.template_name(), family_key)) {
    const double offset = SettingDistance(setting.first == context.device_key(),
                                          setting.second == context.toolchain());
    for (const auto& [position, distance] : members.shapes.Nearest(wanted, most)) {
      const auto& tuned = members.tuned[position];
      const double unlike = SpecializationDistance(tuned->context.problem(), context.problem());
      nearest.push_back({tuned, offset + distance + unlike});
    }
  }
  std::ranges::sort(nearest, {}, rank);
  nearest.resize(std::min(nearest.size(), most));
  return nearest;
}

}  // namespace warptune
