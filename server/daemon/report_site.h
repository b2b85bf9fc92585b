#pragma once

#include "server/daemon/http_server.h"
#include "server/daemon/listener.h"

namespace warptune {

class Store;

// Whether it is served, and not only on loopback.
bool IsPageOnNetwork(const DaemonConfig& config);

// Throws InvalidInput if `config.http` would show the page off loopback without TLS and tokens, and
// has not been told to.
void RequireGuardedHttp(const DaemonConfig& config);

// The report's page and its data, live, for those who may read.
HttpServer::Handler ReportSite(const DaemonParts& parts, const Home& home, Store& store);

}  // namespace warptune
