#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/home.h"
#include "proto/endpoint.h"
#include "server/daemon/roles.h"

namespace warptune {

struct TlsConfig {
  fs::path cert_file, key_file;
  fs::path client_ca_file;
};

struct AccessConfig {
  std::map<Role, fs::path> token_files;
  std::map<Role, std::vector<std::string>> certificate_names;  // shell patterns
  Role anonymous = Role::kNone;
};

// Each listener has these to itself, so callers on one cannot lock out those on another.
struct Limits {
  int message_mb = 16;
  int jobs = 256;
  int streams = 1024;
  int connections = 4096;
  int threads = 2048;
  int calls_per_s = 5000;
};

struct LogConfig {
  bool json = false;
  std::string level = "info";
  bool with_pid = false;  // for a file that several daemons write
};

// What the file, the environment and the flags say, the later overriding the earlier.
struct DaemonConfig {
  std::string listen;  // HOST:PORT; empty for no TCP
  bool allow_plaintext = false;
  TlsConfig tls;
  AccessConfig access;
  fs::path shared_socket;
  Role shared_role = Role::kRead;
  fs::path templates;
  std::string misses = "idle";
  std::optional<double> idle_after_s;
  std::optional<double> exit_when_idle_s;
  Endpoint upstream;  // its address may be a PostgreSQL URL
  std::optional<bool> pull_everything;
  Limits limits;
  LogConfig log;
  std::string metrics;  // HOST:PORT; empty for none
  std::string http;     // likewise

  struct Given {
    std::string value;  // without any password
    std::string origin;
  };
  std::map<std::string, Given> given;  // by key

  // `flags` go by their names, such as "--tls-cert". The file is that of "--config", else of
  // $WARPTUNE_CONFIG, else the home's warptune.toml if there is one. Throws InvalidInput, naming
  // the place of the bad value.
  static DaemonConfig Read(const Home& home, const std::map<std::string, std::string>& flags = {});

  // Throws InvalidInput if settings contradict each other, or leave TCP open without saying so.
  void RequireCoherent() const;
};

// A setting's value, fit to be shown.
std::string WithoutPassword(const std::string& value);

class SettingText;

// One setting. Its flag and its variable follow from its key in the file.
struct Setting {
  std::string_view key;         // "tls.cert"
  std::string_view value_name;  // empty for a switch, and in brackets if it may be left out
  std::string_view help;
  void (*apply)(DaemonConfig&, const SettingText&);

  std::string flag() const;      // "--tls-cert". A key's last word is left out if it is "address".
  std::string variable() const;  // "WARPTUNE_TLS_CERT"
};

std::span<const Setting> AllSettings();

}  // namespace warptune
