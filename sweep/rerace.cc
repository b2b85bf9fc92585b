#include "sweep/rerace.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "runtime/device.h"
#include "server/query.h"
#include "server/standings.h"

namespace warptune {
namespace {

std::string ItemKey(const SweepItem& item) {
  return item.device_key + " " + QueryIdentity(item.request.query());
}

}  // namespace

Reraces::Reraces(const ReraceScope& scope, Api& api, const SweepNotes& note,
                 const std::stop_token& stop) {
  // A stored name can be another node's word, so it is never taken for a path.
  std::map<std::string, std::string> templates = scope.templates;
  if (templates.empty()) {
    const v1::ListTemplatesResponse installed = api.ListTemplates({});
    for (const v1::TemplateSummary& each : installed.templates())
      templates[each.name()] = each.name();
  }

  std::vector<SweepItem> items;
  std::set<std::string> unknown;
  const v1::ListResultsResponse listed = api.ListResults({});
  for (const v1::Result& result : listed.results()) {
    const v1::Context& context = result.context();
    if (std::ranges::count(scope.devices, context.device_key(), DeviceKey) == 0) continue;
    if (context.function()) continue;  // Only its own program can run it.
    if (!templates.contains(context.template_name())) {
      unknown.insert(context.template_name());
      continue;
    }
    SweepItem item{.request = scope.limits, .device_key = context.device_key()};
    *item.request.mutable_query() = QueryOf(context);
    item.request.mutable_query()->set_template_name(templates.at(context.template_name()));
    item.request.set_rerace(true);
    item.request.set_retune(!scope.only_stale);
    const auto [previous, fresh] = previous_.try_emplace(ItemKey(item), result);
    if (IsLater(result, previous->second)) previous->second = result;
    if (fresh) items.push_back(std::move(item));
  }
  if (scope.templates.empty() && !unknown.empty()) {
    note("left out templates that are not installed; give their paths: " + Join(unknown));
  }

  plan_ = PlanSweep(items, scope.devices, api, stop);
  for (SweepQueue& queue : plan_) {
    std::erase_if(queue.tasks, [&](const SweepTask& task) {
      if (task.state != SweepTask::State::kFailed) return false;
      note(fmt::format("left out {}: {}", FormatQuery(QueryOf(Previous(task).context())),
                       task.error));
      return true;
    });
  }
}

const v1::Result& Reraces::Previous(const SweepTask& task) const {
  return previous_.at(ItemKey(task.item));
}

}  // namespace warptune
