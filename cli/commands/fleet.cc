#include <fmt/chrono.h>

#include "base/digest.h"
#include "base/text.h"
#include "cli/commands/sharing.h"
#include "cli/output.h"
#include "cli/settings.h"
#include "db/upkeep.h"
#include "server/fleet/open_upstream.h"
#include "server/fleet/sync.h"
#include "tuner/build/failure.h"
#include "tuner/build/host.h"
#include "tuner/search/config_space.h"

namespace warptune {
namespace {

int RunSync(const Invocation& call) {
  const Endpoint endpoint = UpstreamEndpoint(call);
  if (endpoint.address.empty()) throw InvalidInput("--upstream is required");
  std::unique_ptr<Upstream> upstream = OpenUpstream(endpoint);
  const std::string name = upstream->Name();
  SyncOptions options{.log = [](bool, const std::string& message) { PrintNote(message); }};
  if (!call.Has("--everything")) options.devices = Host().Devices();

  Store store(UserHome().database());
  Sync sync(store, std::move(upstream), std::move(options));
  const auto fields = [&] {
    const SyncStatus status = sync.Status();
    return Json{{"pushed", status.pushed},
                {"pulled", status.pulled},
                {"refused", status.refused},
                {"withheld", status.withheld}};
  };
  try {
    sync.Once(call.interrupt());
  } catch (const Error& error) {
    throw CommandError(error, fields());
  }
  const SyncStatus status = sync.Status();
  if (status.refused + status.withheld > 0) {
    throw CommandError(Failed("all but {} facts were shared", status.refused + status.withheld),
                       fields());
  }
  if (call.json()) {
    PrintJson(fields());
  } else {
    fmt::print("in step with {}: pushed {} facts and pulled {}\n", name, status.pushed,
               status.pulled);
  }
  return 0;
}

std::string FormatLastFact(int64_t unix_ms) {
  constexpr int64_t kYear10000Ms = 253'402'300'800'000;
  if (unix_ms <= 0 || unix_ms >= kYear10000Ms) return "";
  return fmt::format("{:%Y-%m-%d %H:%M}", fmt::gmtime(unix_ms / 1000));
}

int RunNodes(const Invocation& call) {
  Database database(UserHome().database());
  Json nodes = Json::array();
  std::vector<std::vector<std::string>> rows = {
      {"NODE", "FACTS", "RACES", "LAST FACT (UTC)", "DEVICES", "NOTE"}};
  std::vector<std::vector<std::string>> quarantined = {
      {"NODE", "QUARANTINED", "PROBLEM", "DEVICE", "FAILURE"}};
  for (const NodeSummary& node : ListNodes(database)) {
    Json quarantines = Json::array();
    for (const auto& [context, quarantine] : node.quarantines) {
      const std::string failure = FailureName(quarantine.failure().kind());
      Json object = ToJson(context);
      object.update(ToJson(quarantine.candidate()));
      object["failure"] = failure;
      quarantines.push_back(std::move(object));
      quarantined.push_back({node.origin, FormatCandidate(quarantine.candidate()),
                             FormatProblem(context), context.device_key(), failure});
    }
    nodes.push_back({{"node", node.origin},
                     {"own", node.own},
                     {"revoked", node.revoked},
                     {"facts", node.facts},
                     {"races", node.races},
                     {"last_fact_unix_ms", node.last_recorded_unix_ms},
                     {"devices", node.devices},
                     {"quarantines", quarantines}});
    rows.push_back({node.origin, std::to_string(node.facts), std::to_string(node.races),
                    FormatLastFact(node.last_recorded_unix_ms), Join(node.devices),
                    node.own ? "this node" : (node.revoked ? "revoked" : "")});
  }
  call.json() ? PrintJson({{"nodes", nodes}}) : PrintTable(rows);
  if (!call.json() && quarantined.size() > 1) {
    fmt::print("\n");
    PrintTable(quarantined);
  }
  return 0;
}

// A whole name need not be known here, as that node's facts may still be on their way.
NodeSummary FindNode(Database& database, const std::string& spelling) {
  constexpr size_t kShortestPrefix = 6;
  const std::string prefix = Lower(Trim(spelling));
  std::vector<NodeSummary> nodes = ListNodes(database);
  std::erase_if(nodes, [&](const NodeSummary& node) { return !node.origin.starts_with(prefix); });
  if (nodes.size() == 1 && prefix.size() >= kShortestPrefix) return nodes.front();
  if (IsDigest(prefix)) {
    PrintNote("this home has no facts of " + prefix);
    return {prefix};
  }
  throw InvalidInput(
      "'{}' names no single node; give at least {} digits of a name that `warptune nodes` lists",
      spelling, kShortestPrefix);
}

int RunRevoke(const Invocation& call) {
  Database database(UserHome().database());
  const NodeSummary node = FindNode(database, call.Text("NODE"));
  const size_t removed = node.revoked ? 0 : Revoke(database, node.origin);
  if (call.json()) {
    PrintJson({{"node", node.origin}, {"removed", removed}});
  } else {
    fmt::print("revoked {}, and removed {} facts here\n", node.origin, removed);
  }
  return 0;
}

Command SyncCommand() {
  std::vector<Parameter> parameters = UpstreamParameters();
  parameters.push_back(
      {"--everything", "", "Pull every device's facts, as a hub does", Parameter::kSwitch});
  return {"sync", "Push and pull facts once, without a daemon", "--upstream hub.example.com:7433",
          parameters, RunSync};
}

}  // namespace

std::vector<Command> FleetCommands() {
  return {SyncCommand(),
          {"nodes", "List the nodes whose facts this home holds", "", {}, RunNodes},
          {"revoke",
           "Remove all of one node's facts, here and across the fleet, for good",
           "3fa9c2d1",
           {{"NODE", "", "Its name, or the first digits of it", Parameter::kRequired}},
           RunRevoke},
          PruneCommand(),
          BackupCommand(),
          FsckCommand()};
}

}  // namespace warptune
