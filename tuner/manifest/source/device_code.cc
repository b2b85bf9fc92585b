#include "tuner/manifest/source/device_code.h"

#include <algorithm>

#include "base/text.h"
#include "tuner/manifest/source/host_code.h"
#include "tuner/manifest/source/system_headers.h"

namespace warptune {
namespace {

using source::Declaration;
using source::ParsedSources;

constexpr std::string_view kStandardMacros = "warptune/standard/macros.cuh";

void AddTemplateParameters(const Declaration& declaration, OwnNames& own) {
  for (const source::Tokens parameter : source::SplitAtCommas(declaration.template_parameters)) {
    if (const auto* name = source::NameOfParameter(parameter)) {
      own.template_parameters.emplace(name->text);
    }
  }
  for (const Declaration& member : declaration.members) AddTemplateParameters(member, own);
}

// As in `const float M_PI = …`, in any scope.
void AddRedeclaredMacros(source::Tokens code, const source::Macros& standard, OwnNames& own) {
  for (size_t at = 0; at + 1 < code.size(); ++at) {
    if (code[at + 1].Is("=") && standard.Has(code[at].text)) {
      own.standard_macros.emplace(code[at].text);
    }
  }
}

void AddMacros(const std::vector<source::Directive>& directives, OwnNames& own) {
  for (size_t at = 0; at < directives.size(); ++at) {
    const source::Directive& directive = directives[at];
    if (!source::IsListed(directive.name, "define undef") || directive.tokens.empty()) continue;
    if (at == 0 || !directives[at - 1].Guards(directive))
      own.macros.emplace(directive.tokens[0].text);
  }
}

OwnNames FindOwnNames(const ParsedSources& sources) {
  source::Macros standard;
  for (const ParsedSources::File& file : sources.files()) {
    if (file.is_builtin && file.name == kStandardMacros) standard.Add(file.tokens);
  }
  OwnNames own;
  source::Words in_some_branch;
  for (const ParsedSources::File& file : sources.files()) {
    if (file.is_builtin) continue;
    AddRedeclaredMacros(file.tokens.code, standard, own);
    AddMacros(file.tokens.directives, own);
    for (const Declaration& declaration : file.declarations) {
      AddTemplateParameters(declaration, own);
      if (!declaration.scope.empty() || declaration.kind == Declaration::Kind::kOther) continue;
      for (const std::string_view name : declaration.names) {
        if (name.ends_with("_t")) own.standard_types.emplace(name);
        // A lone declaration under an #if is likely for builds that are not warptune's.
        if (!declaration.tokens.back().conditional || !in_some_branch.insert(name).second) {
          own.globals.emplace(name);
        }
      }
    }
  }
  return own;
}

bool MayBeVectorType(std::string_view word) {
  if (word.starts_with("make_")) word.remove_prefix(5);
  if (word.starts_with('u')) word.remove_prefix(1);
  return !word.empty() && word.back() >= '1' && word.back() <= '4' &&
         source::IsListed(word.substr(0, word.size() - 1),
                          "char short int long longlong float double");
}

bool MayBeIntrinsic(std::string_view word) {
  return word.starts_with("atomic") || (word.starts_with("__") && !word.ends_with("__"));
}

// Whether any word beyond the prelude's own passes the test, or could be pasted together.
bool MayName(const ParsedSources& sources, const std::string& mentioned,
             bool (*test)(std::string_view)) {
  static const Snapshot kPrelude = Snapshot::OfBuiltinHeader("warptune/prelude.cuh");
  const auto has = [&](source::Tokens tokens) {
    return std::ranges::any_of(
        tokens, [&](const auto& token) { return token.Is("##") || test(token.text); });
  };
  return std::ranges::any_of(Split(mentioned, " ,=<>()[]'\""), test) ||
         std::ranges::any_of(sources.files(), [&](const ParsedSources::File& file) {
           if (file.is_builtin && kPrelude.builtin.contains(file.name)) return false;
           return has(file.tokens.code) ||
                  std::ranges::any_of(file.tokens.directives, has, &source::Directive::tokens);
         });
}

std::set<std::string> FindLibraryHeaders(const ParsedSources& sources) {
  std::set<std::string> headers;
  for (const ParsedSources::File& file : sources.files()) {
    for (const source::Directive& directive : file.tokens.directives) {
      const std::string_view header = directive.Header();
      if (!file.is_builtin && IsToolkitLibrary(header) && !sources.Holds(file, header)) {
        headers.emplace(header);
      }
    }
  }
  return headers;
}

}  // namespace

std::shared_ptr<const Snapshot> DeviceCode::Sources(bool needs_qualifiers) const {
  const Findings& findings = Examined();
  return needs_qualifiers || findings.is_program ? findings.without_host_code : whole_;
}

const DeviceCode::Findings& DeviceCode::Examined() const {
  std::call_once(once_, [&] {
    const ParsedSources sources(*whole_);
    auto removal = source::HostCodeRemoval::Of(sources, mentioned_);
    findings_ = {whole_,
                 removal.is_program,
                 FindOwnNames(sources),
                 FindLibraryHeaders(sources),
                 MayName(sources, mentioned_, MayBeVectorType),
                 MayName(sources, mentioned_, MayBeIntrinsic)};
    if (removal.files.empty()) return;
    const auto edited = std::make_shared<Snapshot>(*whole_);
    for (auto& [name, text] : removal.files) edited->files[name] = std::move(text);
    findings_.without_host_code = edited;
  });
  return findings_;
}

}  // namespace warptune
