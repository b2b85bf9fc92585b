#include "base/text.h"
#include "server/daemon/config.h"
#include "server/daemon/setting_text.h"

namespace warptune {
namespace {

// SETTING(key, value's name, help, member of DaemonConfig, method of SettingText)
#define SETTING(key, value_name, help, member, reading) \
  {key, value_name, help,                               \
   [](DaemonConfig& config, const SettingText& text) { config.member = text.reading; }}

const Setting kSettings[] = {
    SETTING("listen", "[HOST:]PORT", "Also serve over TCP; a port alone is on loopback", listen,
            ListenAddress()),
    SETTING("allow_plaintext", "", "Serve TCP without TLS, tokens included", allow_plaintext,
            Boolean()),
    SETTING("templates", "FOLDER", "Installed templates, one in each subfolder", templates, Path()),
    SETTING("misses", "POLICY", "What a miss leads to: off, record, idle (the default) or always",
            misses, Word({"off", "record", "idle", "always"})),
    SETTING("idle_after", "DURATION", "How long a device must be unused to count as idle",
            idle_after_s, Seconds()),
    SETTING("exit_when_idle", "DURATION", "Stop after this long without a call, stream or job",
            exit_when_idle_s, Seconds()),

    SETTING("shared.socket", "PATH", "A second Unix socket, for this host's other users",
            shared_socket, Path()),
    SETTING("shared.role", "ROLE", "Their role (default: read)", shared_role, ToRole()),

    SETTING("tls.cert", "FILE", "The daemon's certificate chain", tls.cert_file, Path()),
    SETTING("tls.key", "FILE", "Its private key", tls.key_file, Path()),
    SETTING("tls.client_ca", "FILE", "Who signs client certificates", tls.client_ca_file, Path()),

    SETTING("access.read_tokens", "FILE", "Tokens that may read, one on each line",
            access.token_files[Role::kRead], Path()),
    SETTING("access.tune_tokens", "FILE", "Tokens that may also tune installed templates and share",
            access.token_files[Role::kTune], Path()),
    SETTING("access.admin_tokens", "FILE", "Tokens that may do anything, and so run code here",
            access.token_files[Role::kAdmin], Path()),
    SETTING("access.read_names", "LIST",
            "Names in client certificates that may read; * is a wildcard",
            access.certificate_names[Role::kRead], List()),
    SETTING("access.tune_names", "LIST", "Those that may also tune and share",
            access.certificate_names[Role::kTune], List()),
    SETTING("access.admin_names", "LIST", "Those that may do anything",
            access.certificate_names[Role::kAdmin], List()),
    SETTING("access.anonymous", "ROLE", "The role of a TCP caller with neither (default: none)",
            access.anonymous, ToRole()),

    SETTING("upstream.address", "ADDRESS",
            "Share facts with a hub's HOST:PORT, or postgresql://...", upstream.address, Text()),
    SETTING("upstream.token_file", "FILE", "The token to show the hub", upstream.token_file,
            Path()),
    SETTING("upstream.ca", "FILE", "Who signed the hub's certificate (default: the system's list)",
            upstream.ca_file, Path()),
    SETTING("upstream.cert", "FILE", "The client certificate to show the hub", upstream.cert_file,
            Path()),
    SETTING("upstream.key", "FILE", "Its private key", upstream.key_file, Path()),
    SETTING("upstream.plaintext", "", "Reach the hub without TLS", upstream.plaintext, Boolean()),
    SETTING("upstream.everything", "",
            "Pull for all devices, as a hub must (default: with --listen)", pull_everything,
            Boolean()),

    SETTING("limits.message_mb", "N", "The largest request, in MiB (default: 16)",
            limits.message_mb, Integer(1, 2047)),
    SETTING("limits.jobs", "N", "Calls that wait for tuning at once (default: 256)", limits.jobs,
            Integer(0, 1000)),
    SETTING("limits.streams", "N", "Open Watch streams (default: 1024)", limits.streams,
            Integer(0, 100'000)),
    SETTING("limits.connections", "N", "Open connections (default: 4096)", limits.connections,
            Integer(1, 1'000'000)),
    SETTING("limits.threads", "N", "Threads for calls of all kinds (default: 2048)", limits.threads,
            Integer(1, 200'000)),
    SETTING("limits.calls_per_s", "N", "For each TCP caller; 0 is no limit (default: 5000)",
            limits.calls_per_s, Integer(0, 10'000'000)),

    SETTING("log.format", "FORMAT", "text (the default), or json for an object on each line",
            log.json, Word({"text", "json"}) == "json"),
    SETTING("log.level", "LEVEL", "debug, info (the default), warning or error", log.level,
            Word({"debug", "info", "warning", "error"})),
    SETTING("metrics.address", "[HOST:]PORT",
            "Serve Prometheus metrics; a port alone is on loopback", metrics, ListenAddress()),
    SETTING("http.address", "[[HOST:]PORT]",
            "Show the report's page, live and read-only (default: 127.0.0.1:8433)", http,
            ListenAddressOr("127.0.0.1:8433")),
};

#undef SETTING

std::string Spelling(std::string_view key, char separator) {
  if (key.ends_with(".address")) key = key.substr(0, key.find('.'));
  return Join(Split(key, "._"), std::string(1, separator));
}

}  // namespace

std::string Setting::flag() const { return "--" + Spelling(key, '-'); }

std::string Setting::variable() const { return "WARPTUNE_" + Upper(Spelling(key, '_')); }

std::span<const Setting> AllSettings() { return kSettings; }

}  // namespace warptune
