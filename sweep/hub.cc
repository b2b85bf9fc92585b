#include "sweep/hub.h"

#include <algorithm>

#include "base/process.h"
#include "base/text.h"

namespace warptune {
namespace {

constexpr int kHubTimeoutS = 60;

bool IsHubWord(std::string_view word) {
  const auto allowed = [](char c) { return IsWordCharacter(c) || c == '-' || c == '.'; };
  return !word.empty() && IsWordCharacter(word.front()) && std::ranges::all_of(word, allowed);
}

std::string VariableOr(const char* name, const std::string& otherwise) {
  const std::string value = Environment(name);
  return value.empty() ? otherwise : value;
}

fs::path HubHome() {
  const std::string caches = VariableOr("XDG_CACHE_HOME", Environment("HOME") + "/.cache");
  return VariableOr("HF_HOME", caches + "/huggingface");
}

std::string TrimmedFile(const fs::path& path) {
  return std::string(Trim(ReadFileUpTo(path, kMaxDocumentBytes).value_or("")));
}

std::optional<fs::path> FindCachedConfig(const std::string& name) {
  const fs::path model = fs::path(VariableOr("HF_HUB_CACHE", HubHome() / "hub")) /
                         ("models--" + Join(Split(name, "/"), "--"));
  const std::string commit = TrimmedFile(model / "refs/main");
  const fs::path file = model / "snapshots" / commit / "config.json";
  std::error_code ignored;
  return IsHubWord(commit) && fs::exists(file, ignored) ? std::optional(file) : std::nullopt;
}

// Empty if the user has no token.
std::string AuthorizationHeader() {
  std::string token(Trim(Environment("HF_TOKEN")));
  if (token.empty()) token = TrimmedFile(HubHome() / "token");
  if (!std::ranges::all_of(token, [](char c) { return c > ' '; })) {
    throw InvalidInput("the Hugging Face token has a space or a control character in it");
  }
  return token.empty() ? "" : "Authorization: Bearer " + token;
}

// The token is in a private file, since others can read a command line. curl leaves it out of a
// redirect to another host, and with --disable no .curlrc can say otherwise.
TextFile FetchConfig(const std::string& name) {
  std::string endpoint = VariableOr("HF_ENDPOINT", "https://huggingface.co");
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  const TemporaryDirectory folder;
  const fs::path headers = folder.path() / "headers", file = folder.path() / "config.json";
  WriteFile(headers, AuthorizationHeader());
  const CommandResult result =
      RunCommand({"curl",           "--disable",
                  "--silent",       "--show-error",
                  "--globoff",      "--location",
                  "--proto",        "=http,https",
                  "--max-time",     std::to_string(kHubTimeoutS),
                  "--max-filesize", std::to_string(kMaxDocumentBytes),
                  "--header",       "@" + headers.native(),
                  "--output",       file.native(),
                  "--write-out",    "\n%{http_code}",
                  "--url",          fmt::format("{}/{}/resolve/main/config.json", endpoint, name)});

  const size_t last_line = result.output.rfind('\n');
  if (result.status != 0) {
    throw Unavailable("'{}' is no file, and its config.json cannot be fetched: {}", name,
                      Printable(Trim(result.output.substr(0, last_line))));
  }
  const std::string code = result.output.substr(last_line + 1);
  if (code == "200") return TextFile::Read(file);
  if (code == "401" || code == "403" || code == "404") {
    throw InvalidInput(
        "'{}' is no file, and the hub gives no config.json for it (HTTP {}); if the model is "
        "private or gated, set HF_TOKEN",
        name, code);
  }
  throw Unavailable("'{}' is no file, and the hub answers with HTTP {}", name, code);
}

}  // namespace

bool IsHubName(const std::string& name) {
  const std::string first = name.substr(0, name.find('/'));
  const std::string last = name.substr(name.find('/') + 1);
  const std::vector<std::string> extensions = {".toml", ".csv", ".tsv", ".txt", ".json", ".gz"};
  std::error_code ignored;
  return IsHubWord(first) && IsHubWord(last) && !fs::exists(fs::symlink_status(first, ignored)) &&
         std::ranges::count(extensions, Lower(fs::path(last).extension().native())) == 0;
}

TextFile ReadHubConfig(const std::string& name) {
  if (const auto cached = FindCachedConfig(name)) return TextFile::Read(*cached);
  const std::string offline = Lower(Environment("HF_HUB_OFFLINE"));
  if (offline == "1" || offline == "true" || offline == "yes" || offline == "on") {
    throw InvalidInput("'{}' is no file, and is not in Hugging Face's cache; HF_HUB_OFFLINE is set",
                       name);
  }
  return FetchConfig(name);
}

}  // namespace warptune
