#include "server/daemon/config.h"

#include <sys/un.h>

#include <algorithm>

#include "base/text.h"
#include "server/daemon/setting_text.h"
#include "tuner/formats/text_file.h"
#include "tuner/manifest/toml.h"

namespace warptune {
namespace {

void ApplySetting(const Setting& setting, const SettingText& text, const std::string& origin,
                  DaemonConfig& config) {
  try {
    setting.apply(config, text);
  } catch (const Error& error) {
    throw InvalidInput("{}: {}", origin, error.what());
  }
  config.given[std::string(setting.key)] = {WithoutPassword(text.Text()), origin};
}

const Setting& SettingAt(const std::string& spelling, const Location& where) {
  std::string key = Lower(spelling);
  std::ranges::replace(key, '-', '_');
  std::vector<std::string> keys;
  for (const Setting& setting : AllSettings()) {
    // A section with an address can be given as that alone, as its flag is.
    if (setting.key == key || setting.key == key + ".address") return setting;
    keys.emplace_back(setting.key);
  }
  // In TOML, whatever follows a [section] belongs to it, which is easy to forget.
  const std::string last = key.substr(key.rfind('.') + 1);
  if (std::ranges::count(keys, last) > 0) {
    throw where.Complain(fmt::format("'{}' belongs above the first [section]", last));
  }
  throw where.Complain(fmt::format("unknown key '{}'; {}", key, Suggest(key, keys)));
}

void ApplyTable(const Field& table, const std::string& prefix, const fs::path& folder,
                DaemonConfig& config) {
  for (const auto& [name, field] : table.Entries()) {
    if (field.is_table()) {
      ApplyTable(field, prefix + name + ".", folder, config);
      continue;
    }
    const Location& where = field.where();
    const Setting& setting = SettingAt(prefix + name, where);
    if (field.is_array() && setting.value_name != "LIST") {
      throw where.Complain("expected one value, not a list");
    }
    std::vector<std::string> items;
    for (const Field& item : field.Items()) items.push_back(item.Literal().Text());
    ApplySetting(setting, {Join(items, ","), folder},
                 fmt::format("{}:{}: {}", where.file, where.line, where.field), config);
  }
}

// Empty if there is none.
fs::path ConfigFile(const Home& home, const std::map<std::string, std::string>& flags) {
  if (flags.contains("--config")) return flags.at("--config");
  if (const std::string chosen = Environment("WARPTUNE_CONFIG"); !chosen.empty()) return chosen;
  const fs::path usual = home.settings();
  std::error_code ignored;
  return fs::exists(usual, ignored) ? usual : fs::path();
}

void RequireGuardedTcp(const DaemonConfig& config) {
  const auto any_set = [](const auto& by_role) {
    return std::ranges::any_of(by_role, [](const auto& entry) { return !entry.second.empty(); });
  };
  const TlsConfig& tls = config.tls;
  const bool names = any_set(config.access.certificate_names);
  if (tls.cert_file.empty() != tls.key_file.empty()) {
    throw InvalidInput("--tls-cert and --tls-key go together");
  }
  if (tls.cert_file.empty() && (!config.allow_plaintext || !tls.client_ca_file.empty())) {
    throw InvalidInput(
        "--listen needs --tls-cert and --tls-key; or else --allow-plaintext, which lets the "
        "network read tokens and rules out client certificates");
  }
  if (names == tls.client_ca_file.empty()) {
    throw InvalidInput(
        "--tls-client-ca goes with the names that it may vouch for, such as "
        "--access-tune-names 'node-*'");
  }
  if (!names && !any_set(config.access.token_files) && config.access.anonymous == Role::kNone) {
    throw InvalidInput(
        "--listen needs tokens (--access-tune-tokens FILE) or client certificates "
        "(--tls-client-ca FILE); or else --access-anonymous ROLE, which gives that role to anyone");
  }
}

}  // namespace

// A URL can hold a password before its @, or in its query.
std::string WithoutPassword(const std::string& value) {
  const size_t scheme = value.find("://");
  if (scheme == std::string::npos) return value;
  const size_t host = std::max(scheme + 3, value.rfind('@') + 1);
  if (value.find('?') < host) return value.substr(0, scheme + 3);
  return value.substr(0, scheme + 3) + value.substr(host, value.find('?') - host);
}

DaemonConfig DaemonConfig::Read(const Home& home, const std::map<std::string, std::string>& flags) {
  DaemonConfig config;
  const fs::path file = ConfigFile(home, flags);
  const std::optional<std::string> bytes = ReadFileUpTo(file, kMaxDocumentBytes);
  if (!file.empty() && !(bytes && Trim(*bytes).empty())) {
    ApplyTable(ParseToml(TextFile::Read(file).text, file), "", file.parent_path(), config);
  }
  for (const Setting& setting : AllSettings()) {
    const std::string flag = setting.flag(), variable = setting.variable();
    if (flags.contains(flag)) {
      ApplySetting(setting, {flags.at(flag), {}}, flag, config);
    } else if (const std::string value = Environment(variable.c_str()); !value.empty()) {
      ApplySetting(setting, {value, {}}, variable, config);
    }
  }
  return config;
}

void DaemonConfig::RequireCoherent() const {
  constexpr int kSpareThreads = 8;
  if (!listen.empty()) RequireGuardedTcp(*this);
  if (limits.threads < limits.jobs + limits.streams + kSpareThreads) {
    throw InvalidInput(
        "--limits-threads must be at least {} more than --limits-jobs and --limits-streams "
        "together ({}), or no thread is left for lookups",
        kSpareThreads, limits.jobs + limits.streams);
  }
  if (exit_when_idle_s == 0) throw InvalidInput("--exit-when-idle must be longer than 0");
  if (shared_socket.native().size() >= sizeof(sockaddr_un::sun_path)) {
    throw InvalidInput("--shared-socket: {} is too long a path for a socket",
                       shared_socket.native());
  }
  std::error_code ignored;
  if (!templates.empty() && !fs::is_directory(templates, ignored)) {
    throw InvalidInput("--templates: {} is not a folder", templates.native());
  }
}

}  // namespace warptune
