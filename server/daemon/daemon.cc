#include "server/daemon/daemon.h"

#include <malloc.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "base/clock.h"
#include "base/file_identity.h"
#include "base/text.h"
#include "server/daemon/listener.h"
#include "server/daemon/report_site.h"
#include "server/fleet/hub.h"
#include "server/fleet/open_upstream.h"
#include "server/service.h"

namespace warptune {
namespace {

// A listener would replace another daemon's socket without a word.
UniqueFd ClaimAlone(const fs::path& lock, const fs::path& what) {
  CreateDirectories(lock.parent_path());
  if (UniqueFd claim = TryLockFile(lock)) return claim;
  throw Failed("a daemon is already serving {}", what.native());
}

BackgroundOptions BackgroundOptionsOf(const DaemonConfig& config) {
  BackgroundOptions options{ParseMissPolicy(config.misses)};
  if (config.idle_after_s) options.idle_after_s = *config.idle_after_s;
  return options;
}

// Calls run on many short-lived threads, for which glibc would make eight arenas a core. What
// outlives a call pins pages in each in turn, so they would all creep up to several times what is
// in use.
void BoundArenas() {
  constexpr int kMostArenas = 4;
  if (std::getenv("MALLOC_ARENA_MAX") == nullptr) mallopt(M_ARENA_MAX, kMostArenas);
}

class Daemon {
 public:
  Daemon(const Home& home, const DaemonConfig& config)
      : config_(config), service_(home, {}, config.templates) {
    service_.WarmUp();
    hub_.emplace(service_.store());
    if (!config.upstream.address.empty()) {
      sync_.emplace(service_.store(), OpenUpstream(config.upstream), OptionsForSync());
    }
    service_.OnJobEnd([this](const v1::Job& job) { Record(job); });
    service_.StartBackground(BackgroundOptionsOf(config));
    Listen(home);
    Announce(home);
    if (sync_) syncing_ = std::jthread([this](const std::stop_token& stop) { sync_->Run(stop); });
  }

  ~Daemon() {
    service_.Shutdown();
    syncing_.request_stop();  // Its last push overlaps with the wait for callers.
    const auto deadline = std::chrono::system_clock::now() + std::chrono::seconds(1);
    for (const auto& listener : listeners_) listener->Shutdown(deadline);
  }

  // Returns when it is time to stop. Throws once the home has gone: another daemon may have the
  // new one.
  void Run(const FileIdentity& home_lock, const std::stop_token& stop) {
    const std::optional<double> limit_s = config_.exit_when_idle_s;
    const std::chrono::duration<double> tick(std::clamp(limit_s.value_or(10) / 10, 0.01, 1.0));
    for (Stopwatch idle; !AwaitStop(stop, tick);) {
      RequireHome(home_lock);
      ReloadTokens();
      ReturnFreeMemory();
      if (!limit_s || activity_.Poll() || HasJobs()) {
        idle = {};
      } else if (idle.elapsed_s() >= *limit_s) {
        break;
      }
    }
    log_.Write(Log::kInfo, "stopping", {{"reason", stop.stop_requested() ? "signal" : "idle"}});
  }

 private:
  SyncOptions OptionsForSync() {
    SyncOptions options{.log = [this](bool warning, const std::string& message) {
      log_.Write(warning ? Log::kWarning : Log::kInfo, message);
    }};
    // Nodes pull from a hub what suits them, so it has to have everything.
    if (!config_.pull_everything.value_or(!config_.listen.empty())) {
      const v1::ListDevicesResponse found = service_.ListDevices({});
      options.devices.assign(found.devices().begin(), found.devices().end());
    }
    return options;
  }

  void Listen(const Home& home) {
    const DaemonParts parts{service_, *hub_, service_.catalog(), config_,
                            keyring_, log_,  metrics_,           activity_};
    listeners_.push_back(
        RpcListener::OnSocket(parts, home.socket(), fs::perms(0600), {Role::kAdmin, "owner"}));
    if (!config_.shared_socket.empty()) {
      listeners_.push_back(RpcListener::OnSocket(parts, config_.shared_socket, fs::perms(0666),
                                                 {config_.shared_role, "shared socket"}));
    }
    if (!config_.listen.empty()) listeners_.push_back(RpcListener::OnTcp(parts));
    if (!config_.metrics.empty()) {
      metrics_server_.emplace("metrics", config_.metrics, TlsConfig(),
                              [this](const HttpRequest& request) { return Scrape(request); });
    }
    if (!config_.http.empty()) {
      page_server_.emplace("the page", config_.http, config_.tls,
                           ReportSite(parts, home, service_.store()));
    }
  }

  // The first line says that everything is up, and scripts take the home's address from its end.
  void Announce(const Home& home) {
    for (const auto& listener : listeners_) {
      log_.Write(Log::kInfo, "listening on " + listener->address());
    }
    announced_ = true;
    if (metrics_server_) log_.Write(Log::kInfo, "metrics on " + metrics_server_->url() + "metrics");
    if (page_server_) log_.Write(Log::kInfo, "the page is on " + page_server_->url());
    if (!config_.listen.empty() && config_.tls.cert_file.empty()) {
      log_.Write(Log::kWarning, "TCP has no TLS, so the network can read and alter every call");
    }
    if (!config_.listen.empty() && config_.access.anonymous != Role::kNone) {
      log_.Write(Log::kWarning, "anyone who can reach the TCP port has a role",
                 {{"role", NameOf(config_.access.anonymous)}});
    }
    if (IsPageOnNetwork(config_) && config_.tls.cert_file.empty()) {
      log_.Write(Log::kWarning, "the page has no TLS, so the network can read it and its tokens");
    }
    if (IsPageOnNetwork(config_) && config_.access.anonymous != Role::kNone) {
      log_.Write(Log::kWarning, "anyone who can reach the page's port can read it");
    }
    if (!home.notice.empty()) log_.Write(Log::kWarning, home.notice);
    for (const std::string& fault : service_.catalog().Faults()) {
      log_.Write(Log::kWarning, "an installed template is unusable", {{"error", fault}});
    }
  }

  void Record(const v1::Job& job) {
    metrics_.CountJob(job);
    if (!announced_) return;  // Scripts rely on the first line.
    log_.Write(job.state() == v1::Job::FAILED ? Log::kWarning : Log::kInfo, "job ended",
               {{"id", static_cast<int64_t>(job.id())},
                {"state", Lower(v1::Job::State_Name(job.state()))},
                {"template", job.context().template_name()},
                {"device", job.device()},
                {"evaluated", int64_t{job.progress().evaluated()}},
                {"elapsed_s", job.progress().elapsed_s()},
                {"time_us", job.result().timing().median_us()},
                {"error", job.error()}});
  }

  void RequireHome(const FileIdentity& lock) try {
    service_.store().database().RequireInPlace();
    if (lock.IsGone()) throw Unavailable("{} was deleted while in use", lock.path().native());
  } catch (const Error& error) {
    log_.Write(Log::kError, "stopping", {{"reason", "deleted"}, {"error", error.what()}});
    throw;
  }

  void ReloadTokens() {
    const std::string before = std::exchange(token_fault_, keyring_.Reload());
    if (token_fault_.empty() || token_fault_ == before) return;
    log_.Write(Log::kError, "a token file grants nothing", {{"error", token_fault_}});
  }

  // The allocator would keep what a burst of calls took.
  void ReturnFreeMemory() {
    constexpr double kEveryS = 5;
    if (since_trim_.elapsed_s() < kEveryS) return;
    since_trim_ = {};
    malloc_trim(0);
  }

  bool HasJobs() {
    return std::ranges::any_of(service_.ListJobs({}).jobs(), [](const v1::Job& job) {
      return job.state() == v1::Job::QUEUED || job.state() == v1::Job::RUNNING;
    });
  }

  HttpResponse Scrape(const HttpRequest& request) {
    if (request.path != "/metrics") return {404};
    Readings now{.jobs = service_.ListJobs({})};
    for (const auto& listener : listeners_) now.streams += listener->streams();
    if (sync_) now.sync = sync_->Status();
    return {200, metrics_.Render(now), "text/plain; version=0.0.4; charset=utf-8"};
  }

  const DaemonConfig& config_;
  Log log_{config_.log};
  const GrpcLogCapture grpc_log_{log_};
  Keyring keyring_{config_.access};
  std::string token_fault_;
  Stopwatch since_trim_;
  std::atomic<bool> announced_ = false;
  Metrics metrics_;
  Activity activity_;
  Service service_;
  std::optional<Hub> hub_;
  std::optional<Sync> sync_;
  std::jthread syncing_;
  std::vector<std::unique_ptr<RpcListener>> listeners_;
  std::optional<HttpServer> metrics_server_, page_server_;
};

}  // namespace

void CheckConfig(const DaemonConfig& config) {
  config.RequireCoherent();
  const Keyring readable(config.access);
  if (!config.http.empty()) RequireGuardedHttp(config);
  const bool on_tcp = !config.listen.empty() || !config.http.empty();
  if (on_tcp && !config.tls.cert_file.empty()) CheckTlsFiles(config.tls);
  if (!config.upstream.address.empty()) OpenUpstream(config.upstream);
}

void Serve(const Home& home, const DaemonConfig& config, const std::stop_token& stop) {
  BoundArenas();
  CheckConfig(config);
  const UniqueFd home_claim = ClaimAlone(home.state / "daemon.lock", home.state);
  const FileIdentity home_lock(home.state / "daemon.lock");
  const fs::path& shared = config.shared_socket;
  if (shared == home.socket()) throw InvalidInput("--shared-socket is the owner's own socket");
  const UniqueFd socket_claim =
      shared.empty() ? UniqueFd() : ClaimAlone(shared.native() + ".lock", shared);
  std::signal(SIGPIPE, SIG_IGN);  // Whoever reads the log may go first.
  Daemon(home, config).Run(home_lock, stop);
}

}  // namespace warptune
