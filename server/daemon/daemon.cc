#include "server/daemon/daemon.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "base/clock.h"
#include "base/file_identity.h"
#include "base/named_lock.h"
#include "base/text.h"
#include "expr/setting.h"
#include "runtime/cpu/info.h"
#include "runtime/device.h"
#include "server/daemon/control.h"
#include "server/daemon/listener.h"
#include "server/daemon/on_demand.h"
#include "server/daemon/report_site.h"
#include "server/fleet/hub.h"
#include "server/fleet/open_upstream.h"
#include "server/service.h"

namespace warptune {
namespace {

// A client that has lost its stream opens another within this time.
constexpr double kClientsGoneAfterS = 3;

// A listener would replace another daemon's socket without a word.
UniqueFd ClaimAlone(const fs::path& lock, const fs::path& what) {
  CreateDirectories(lock.parent_path());
  if (UniqueFd claim = TryLockFile(lock)) return claim;
  throw Failed("a daemon is already serving {}", what.native());
}

bool IsUnfinished(const v1::Job& job) {
  return job.state() == v1::Job::QUEUED || job.state() == v1::Job::RUNNING;
}

// Calls run on many short-lived threads, for which glibc would make eight arenas a core. What
// outlives a call pins pages in each in turn, so they would all creep up to several times what is
// in use.
void BoundArenas() {
  constexpr int kMostArenas = 4;
  if (std::getenv("MALLOC_ARENA_MAX") == nullptr) mallopt(M_ARENA_MAX, kMostArenas);
}

// The usual soft limit is for programs that call select(), and too low for a server.
void AllowAllDescriptors() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

// What only a daemon on demand has.
struct OnDemand {
  Demand demand;
  Dependencies dependencies;
  std::optional<FileIdentity> socket;
  std::optional<SharedLog> log;
};

class Daemon final : public Control {
 public:
  Daemon(const Home& home, const DaemonConfig& config, std::optional<OnDemand> on_demand = {})
      : home_(home),
        config_(config),
        on_demand_(std::move(on_demand)),
        activity_(on_demand_.has_value()),
        service_(home, {}, config.templates) {
    service_.WarmUp();
    if (on_demand_) on_demand_->dependencies.AddCompilers(service_.host());
    hub_.emplace(service_.store());
    if (!config.upstream.address.empty()) {
      sync_.emplace(service_.store(), OpenUpstream(config.upstream), OptionsForSync());
    }
    service_.OnJobEnd([this](const v1::Job& job) { Record(job); });
    service_.OnSetAside([this](const v1::Context& context, const std::string& claim) {
      log_.Write(Log::kWarning, "a claim is set aside",
                 {{"template", context.template_name()},
                  {"shape", FormatSizes(context.problem().shape())},
                  {"claim", claim}});
    });
    service_.StartBackground(OptionsForBackground());
    service_.StartFitting();
    Listen(home);
    if (on_demand_) {
      on_demand_->socket.emplace(socket());
      on_demand_->log.emplace(home);
    }
    Announce(home);
    if (sync_) syncing_ = std::jthread([this](const std::stop_token& stop) { RunSync(stop); });
  }

  ~Daemon() override {
    service_.Shutdown();
    syncing_.request_stop();  // Its last push overlaps with the wait for callers.
    const auto deadline = std::chrono::system_clock::now() + std::chrono::seconds(1);
    for (const auto& listener : listeners_) listener->Shutdown(deadline);
  }

  // Returns when it is time to stop. Throws once the home has gone: another daemon may have the
  // new one.
  void Run(const FileIdentity& home_lock, const std::stop_token& signal) {
    const std::stop_callback forward(signal, [this] { Stop(); });
    const std::optional<double> limit_s = config_.exit_when_idle_s;
    const std::chrono::duration<double> tick(std::clamp(limit_s.value_or(10) / 10, 0.01, 1.0));
    for (Stopwatch since_call, idle; !AwaitStop(stop_.get_token(), tick);) {
      RequireHome(home_lock);
      if (const std::optional<fs::path> file = FindChangedFile()) {
        return log_.Write(Log::kInfo, "stopping",
                          {{"reason", "changed"}, {"file", file->native()}});
      }
      if (on_demand_) on_demand_->log->Rotate();
      ReloadTokens();
      ReturnFreeMemory();

      const bool called = activity_.Poll();
      if (called) since_call = {};
      if (since_call.elapsed_s() >= kClientsGoneAfterS) activity_.ForgetDevices();
      const bool busy = !limit_s || called || HasJobs();
      if (busy) idle = {};
      idle_s_ = busy ? 0 : idle.elapsed_s();
      if (!busy && idle_s_ >= *limit_s) {
        return log_.Write(Log::kInfo, "stopping", {{"reason", "idle"}});
      }
    }
    log_.Write(Log::kInfo, "stopping", {{"reason", signal.stop_requested() ? "signal" : "call"}});
  }

  v1::GetStatusResponse GetStatus() override {
    v1::GetStatusResponse status;
    status.set_pid(getpid());
    status.set_program(Printable(program_.native()));
    status.set_uptime_s(uptime_.elapsed_s());
    if (on_demand_) {
      status.set_on_demand(true);
      status.set_started_by(Printable(on_demand_->demand.started_by));
      for (const auto& [name, value] : on_demand_->dependencies.environment().Significant()) {
        (*status.mutable_environment())[Printable(name)] = Printable(WithoutPassword(value));
      }
    }
    for (const int core : AllowedCores()) status.add_cores(core);
    if (announced_) status.set_clients(CountStreams());
    if (const double idle_s = idle_s_; idle_s > 0) {
      status.set_exits_in_s(std::max(*config_.exit_when_idle_s - idle_s, 0.0));
    }
    for (const v1::Device& device : service_.host().Devices()) {
      status.add_devices(device.id());
      if (config_.misses != "off" && MayUse(device)) status.add_background_devices(device.id());
    }
    const v1::ListJobsResponse listed = service_.ListJobs({});
    for (const v1::Job& job : listed.jobs()) {
      if (IsUnfinished(job)) *status.add_jobs() = job;
    }
    return status;
  }

  v1::DiagnoseResponse Diagnose() override {
    const std::lock_guard one_at_a_time(diagnosing_);
    return DiagnoseHost(service_.host());
  }

  void Stop() override { stop_.request_stop(); }

 private:
  fs::path socket() const { return home_.socket(on_demand_ ? on_demand_->demand.environment : ""); }

  BackgroundOptions OptionsForBackground() {
    BackgroundOptions options{.misses = ParseMissPolicy(config_.misses),
                              .locks = home_.locks(),
                              .may_use = [this](const v1::Device& one) { return MayUse(one); }};
    if (config_.idle_after_s) options.idle_after_s = *config_.idle_after_s;
    return options;
  }

  // Whoever starts a daemon by hand has chosen its devices.
  bool MayUse(const v1::Device& device) {
    return !on_demand_ || std::ranges::any_of(activity_.devices(), [&](const std::string& name) {
      try {
        return service_.host().Find(name).id() == device.id();
      } catch (const Error&) {
        return false;  // A batch succeeds even if one of its lookups names no device.
      }
    });
  }

  // Nothing for a daemon that was started by hand, since nobody would start the next.
  std::optional<fs::path> FindChangedFile() const {
    if (!on_demand_) return std::nullopt;
    if (on_demand_->socket->IsGone()) return socket();
    if (std::error_code ignored; !fs::exists(home_.scratch(), ignored)) return home_.scratch();
    return on_demand_->dependencies.FindChanged();
  }

  // Of the daemons on demand that would exchange the same facts, one at a time does so for all.
  void RunSync(const std::stop_token& stop) try {
    if (!on_demand_) return sync_->Run(stop);
    std::set<std::string> kinds;
    for (const v1::Device& device : OptionsForSync().devices) kinds.insert(DeviceKey(device));
    NamedLock turn(home_.locks(), fmt::format("sync {} {}", config_.upstream.address, Join(kinds)));
    while (!turn.TryLock()) {
      if (AwaitStop(stop, std::chrono::milliseconds(500))) return;
    }
    sync_->Run(stop);
  } catch (const Error& error) {
    log_.Write(Log::kError, "cannot sync", {{"error", error.what()}});
  }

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
    const DaemonParts parts{service_, *hub_,    service_.catalog(), config_, keyring_,
                            log_,     metrics_, activity_,          *this};
    listeners_.push_back(
        RpcListener::OnSocket(parts, socket(), fs::perms(0600), {Role::kAdmin, "owner"}));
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
    for (const char* key : {"listen", "shared.socket", "metrics.address", "http.address"}) {
      if (!on_demand_ || !config_.given.contains(key)) continue;
      log_.Write(Log::kWarning, "only `warptune serve` takes this setting", {{"key", key}});
    }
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

  bool HasJobs() { return std::ranges::any_of(service_.ListJobs({}).jobs(), IsUnfinished); }

  int CountStreams() const {
    int streams = 0;
    for (const auto& listener : listeners_) streams += listener->streams();
    return streams;
  }

  HttpResponse Scrape(const HttpRequest& request) {
    if (request.path != "/metrics") return {404};
    Readings now{.jobs = service_.ListJobs({})};
    now.streams = CountStreams();
    if (sync_) now.sync = sync_->Status();
    return {200, metrics_.Render(now), "text/plain; version=0.0.4; charset=utf-8"};
  }

  const Home& home_;
  const DaemonConfig& config_;
  std::optional<OnDemand> on_demand_;
  const fs::path program_ = fs::read_symlink("/proc/self/exe");
  const Stopwatch uptime_;
  std::stop_source stop_;
  std::atomic<double> idle_s_ = 0;  // as of the last tick; 0 if it is busy, or never exits
  std::mutex diagnosing_;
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
  AllowAllDescriptors();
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

void ServeOnDemand(const Home& home, const DaemonConfig& config, const Demand& demand,
                   const std::stop_token& stop) {
  if (!Home::IsEnvironmentName(demand.environment)) {
    throw InvalidInput("--on-demand: '{}' is no environment's name", demand.environment);
  }
  BoundArenas();
  AllowAllDescriptors();
  OnDemand on_demand{demand, Dependencies(home)};
  const DaemonConfig settings = SettingsOnDemand(config);
  CheckConfig(settings);
  const Home writable = demand.state.empty() ? home : Home{demand.state, demand.state / "cache"};
  CreateDirectories(writable.scratch());
  NamedLock serving(writable.locks(), ServingLock(demand.environment));
  if (!serving.TryLock()) {
    throw Failed("a daemon is already serving {}", writable.socket(demand.environment).native());
  }
  const FileIdentity home_lock(writable.locks());
  RemoveAbandonedSockets(writable);
  if (!demand.state.empty()) CopyDatabaseOnce(home, writable);
  std::signal(SIGPIPE, SIG_IGN);
  Daemon(writable, settings, std::move(on_demand)).Run(home_lock, stop);
}

}  // namespace warptune
