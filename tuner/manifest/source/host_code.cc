#include "tuner/manifest/source/host_code.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "tuner/manifest/source/system_headers.h"

namespace warptune::source {
namespace {

using DeclarationKind = Declaration::Kind;

// A library's macro for `__device__` may be defined out of our sight, but its name tells.
bool IsDeviceQualifier(const Token& token) {
  return token.IsAnyOf("__global__ __device__ __constant__ __shared__ __managed__ texture") ||
         token.text.find("_DEVICE") != std::string_view::npos;
}

bool IsConstexpr(const Token& token) { return token.IsAnyOf("constexpr consteval"); }

// A launch, or a name such as cudaMalloc or hipFree.
bool UsesRuntime(const Token& token) {
  const auto follows = [&](std::string_view prefix) {
    return token.text.size() > prefix.size() && token.text.starts_with(prefix) &&
           std::isupper(static_cast<unsigned char>(token.text[prefix.size()])) != 0;
  };
  return token.Is("<<<") || follows("cuda") || follows("hip");
}

// As in `template __global__ void scale<float>(float*);`. The build instantiates what it launches.
bool InstantiatesKernel(const Declaration& declaration) {
  return declaration.tokens[0].Is("template") && !declaration.is_template &&
         std::ranges::count(declaration.head, "__global__", &Token::text) > 0;
}

// A kind of token, with the macros that stand for it.
class TokenClass {
 public:
  TokenClass(const Macros& macros, bool (*test)(const Token&))
      : test_(test), macros_(macros.Yielding(test)) {}

  bool IsIn(Tokens tokens) const {
    return std::ranges::any_of(
        tokens, [&](const Token& token) { return test_(token) || macros_.contains(token.text); });
  }

 private:
  bool (*test_)(const Token&);
  Words macros_;
};

// Finds the declarations that device code needs. It goes by names, so it may find too many.
class DeviceReach {
 public:
  DeviceReach(const ParsedSources& sources, std::string_view mentioned)
      : macros_(sources.macros()),
        device_(macros_, IsDeviceQualifier),
        constexpr_(macros_, IsConstexpr),
        const_(macros_, [](const Token& token) { return token.IsAnyOf("const constexpr"); }) {
    bool uses_builtins = false;
    for (const ParsedSources::File& file : sources.files()) {
      for (const Declaration& declaration : file.declarations) NoteDeviceFunctions(declaration);
      for (const Directive& directive : file.tokens.directives) {
        uses_builtins |= !file.is_builtin && directive.Header().starts_with("warptune/");
      }
    }
    for (const ParsedSources::File& file : sources.files()) {
      if (file.is_builtin && !uses_builtins) continue;
      if (!file.is_own) unread_.emplace_back(file.tokens.code, file.is_builtin ? kNamed : kCalled);
      for (const Directive& directive : file.tokens.directives) {
        if (directive.name == "pragma") unread_.emplace_back(directive.tokens, kCalled);
      }
      for (const Declaration& declaration : file.declarations) Consider(declaration);
    }
    for (auto at = mentioned.begin(); at != mentioned.end();) {
      const auto end = std::find_if_not(at, mentioned.end(), IsWordCharacter);
      Note({at, end}, kNamed);
      at = std::find_if(end, mentioned.end(), IsWordCharacter);
    }
    Spread();
  }

  bool Needs(const Declaration& declaration) const { return needed_.contains(&declaration); }
  bool NeedsFromStd(std::string_view name) const { return from_std_.contains(name); }

  // Whether it is host code in itself, and not just something that only host code uses.
  bool IsHostCode(const Declaration& declaration) const {
    if (device_.IsIn(declaration.head)) return false;
    if (declaration.kind == DeclarationKind::kVariable) return !const_.IsIn(declaration.head);
    return declaration.kind == DeclarationKind::kFunction && !constexpr_.IsIn(declaration.head);
  }

  bool IsBareConstexprFunction(const Declaration& declaration) const {
    return declaration.kind == DeclarationKind::kFunction && !device_.IsIn(declaration.head) &&
           constexpr_.IsIn(declaration.head) && !IsDefaulted(declaration);
  }

 private:
  // How a word is used. Each counts as those before it too.
  enum Use { kUnused, kNamed, kBeforeAngle, kCalled };

  static bool IsDefaulted(const Declaration& function) {
    const Tokens all = function.tokens;
    return all.size() > 2 && all[all.size() - 2].IsAnyOf("default delete");
  }

  void NoteDeviceFunctions(const Declaration& declaration) {
    if (declaration.kind == DeclarationKind::kFunction && device_.IsIn(declaration.head)) {
      device_functions_.insert(declaration.names.begin(), declaration.names.end());
    }
    for (const Declaration& member : declaration.members) NoteDeviceFunctions(member);
  }

  // Takes it now, or once its name is used, or never.
  void Consider(const Declaration& declaration) {
    if (InstantiatesKernel(declaration)) return;
    if (IsAlwaysNeeded(declaration)) return Need(declaration);
    Use enough = kNamed;
    if (IsHostCode(declaration)) {
      if (declaration.kind == DeclarationKind::kVariable) return;
      // It stays if it is called, since its qualifier may come from a flag or from its class. A
      // call by the name of a device function means that one.
      enough = declaration.is_template ? kBeforeAngle : kCalled;
    }
    for (const std::string_view name : declaration.names) {
      if (enough != kNamed && device_functions_.contains(name) && !declaration.is_qualified) return;
      if (uses_[name] >= enough) return Need(declaration);
      waiting_.emplace(name, std::pair(&declaration, enough));
    }
  }

  bool IsAlwaysNeeded(const Declaration& declaration) const {
    if (declaration.kind == DeclarationKind::kOther || device_.IsIn(declaration.head)) return true;
    if (declaration.kind == DeclarationKind::kFunction) {
      return IsDefaulted(declaration) || (declaration.names.empty() && !IsHostCode(declaration));
    }
    // A library uses a specialization of its own template without our seeing it.
    return declaration.is_specialized && !IsHostCode(declaration);
  }

  // Of a class, only the functions can go.
  void Need(const Declaration& declaration) {
    if (!needed_.insert(&declaration).second) return;
    const Token* from = declaration.tokens.data();
    for (const Declaration& member : declaration.members) {
      unread_.emplace_back(Tokens(from, member.tokens.data()), kCalled);
      from = member.tokens.data() + member.tokens.size();
      member.kind == DeclarationKind::kFunction ? Consider(member) : Need(member);
    }
    unread_.emplace_back(Tokens(from, declaration.tokens.data() + declaration.tokens.size()),
                         kCalled);
  }

  void Note(std::string_view word, Use use) {
    const Use before = uses_[word];
    if (use <= before) return;
    uses_[word] = use;
    if (expanded_.insert(word).second) {
      for (const Tokens body : macros_.BodiesOf(word)) unread_.emplace_back(body, kCalled);
    }
    std::vector<const Declaration*> woken;
    for (auto [at, end] = waiting_.equal_range(word); at != end; ++at) {
      if (use >= at->second.second) woken.push_back(at->second.first);
    }
    for (const Declaration* declaration : woken) Need(*declaration);
  }

  void Read(Tokens tokens, Use most) {
    for (size_t at = 0; at < tokens.size(); ++at) {
      pastes_ |= tokens[at].Is("##");
      if (!tokens[at].is_word()) continue;
      const std::string_view next = at + 1 < tokens.size() ? tokens[at + 1].text : "";
      const bool opens_namespace = at > 0 && tokens[at - 1].Is("namespace");
      if (tokens[at].Is("std") && next == "::" && at + 2 < tokens.size() && !opens_namespace) {
        from_std_.insert(tokens[at + 2].text);
      }
      Note(tokens[at].text, std::min(most, next == "("   ? kCalled
                                           : next == "<" ? kBeforeAngle
                                                         : kNamed));
    }
  }

  // With `##`, a word may be only the start of a name.
  void NotePastedNames() {
    constexpr size_t kShortestPiece = 2, kLongestPiece = 64;
    std::vector<std::string_view> names;
    for (const auto& entry : waiting_) {
      const std::string_view name = entry.first;
      for (size_t size = kShortestPiece; size < std::min(name.size(), kLongestPiece); ++size) {
        if (expanded_.contains(name.substr(0, size))) names.push_back(name);
      }
    }
    for (const std::string_view name : names) Note(name, kNamed);
  }

  void Spread() {
    while (!unread_.empty()) {
      const auto [tokens, most] = unread_.back();
      unread_.pop_back();
      Read(tokens, most);
      if (unread_.empty() && pastes_) NotePastedNames();
    }
  }

  const Macros& macros_;
  TokenClass device_, constexpr_, const_;
  Words device_functions_, expanded_, from_std_;
  std::map<std::string_view, Use> uses_;
  std::multimap<std::string_view, std::pair<const Declaration*, Use>> waiting_;
  std::vector<std::pair<Tokens, Use>> unread_;  // with the most that their words count as
  std::set<const Declaration*> needed_;
  bool pastes_ = false;
};

// Changes to one file's text, none of which moves a line.
class LineKeepingEdits {
 public:
  explicit LineKeepingEdits(std::string_view text) : original_(text), text_(text) {}

  void Blank(std::string_view part) {
    const size_t first = part.data() - original_.data();
    for (size_t at = first; at < first + part.size(); ++at) {
      if (text_[at] != '\n') text_[at] = ' ';
    }
  }

  void InsertBefore(std::string_view part, std::string_view words) {
    insertions_[part.data() - original_.data()] = words;
  }

  std::string Result() const {
    std::string result;
    size_t copied = 0;
    for (const auto& [at, words] : insertions_) {
      result.append(text_, copied, at - copied).append(words);
      copied = at;
    }
    return result.append(text_, copied);
  }

 private:
  std::string_view original_;
  std::string text_;
  std::map<size_t, std::string_view> insertions_;
};

// Calls `visit` with each declaration, and with the members of those that are needed.
template <class Visit>
void ForEachVisible(const std::vector<Declaration>& declarations, const DeviceReach& reach,
                    const Visit& visit) {
  for (const Declaration& declaration : declarations) {
    visit(declaration);
    if (reach.Needs(declaration)) ForEachVisible(declaration.members, reach, visit);
  }
}

std::vector<const Directive*> HostIncludes(const ParsedSources& sources,
                                           const ParsedSources::File& file,
                                           const DeviceReach& reach) {
  std::vector<const Directive*> found;
  for (const Directive& directive : file.tokens.directives) {
    const std::string_view header = directive.Header();
    if (file.is_own && IsHostHeader(header) && !reach.NeedsFromStd(header) &&
        !sources.Holds(file, header)) {
      found.push_back(&directive);
    }
  }
  return found;
}

// What a `using namespace` that outlives the header may need.
std::string_view NamespaceOf(std::string_view header) {
  if (header == "chrono") return "namespace std::chrono {}";
  return header.starts_with("thrust/") ? "namespace thrust {}" : "";
}

}  // namespace

HostCodeRemoval HostCodeRemoval::Of(const ParsedSources& sources, std::string_view mentioned) {
  const DeviceReach reach(sources, mentioned);
  const TokenClass runtime(sources.macros(), UsesRuntime);
  HostCodeRemoval removal;
  bool has_host_code = false;
  for (const ParsedSources::File& file : sources.files()) {
    has_host_code |= !HostIncludes(sources, file, reach).empty();
    ForEachVisible(file.declarations, reach, [&](const Declaration& each) {
      if (reach.Needs(each)) return;
      const bool is_program = std::ranges::count(each.names, "main") > 0 ||
                              runtime.IsIn(each.tokens) || InstantiatesKernel(each);
      removal.is_program |= is_program;
      has_host_code |= is_program || reach.IsHostCode(each);
    });
  }

  for (const ParsedSources::File& file : sources.files()) {
    if (!file.is_own) continue;
    LineKeepingEdits edits(file.text);
    for (const Directive* include : HostIncludes(sources, file, reach)) {
      edits.Blank(include->text);
      edits.InsertBefore(include->text, NamespaceOf(include->Header()));
    }
    ForEachVisible(file.declarations, reach, [&](const Declaration& each) {
      if (has_host_code && !reach.Needs(each)) {
        for (const Token& token : each.tokens) edits.Blank(token.text);
      } else if (reach.IsBareConstexprFunction(each)) {
        // nvcc lets a kernel's constants be computed by such a function.
        const auto keyword = std::ranges::find_if(each.head, IsConstexpr);
        if (keyword != each.head.end()) edits.InsertBefore(keyword->text, "__host__ __device__ ");
      }
    });
    if (std::string text = edits.Result(); text != file.text) {
      removal.files[file.name] = std::move(text);
    }
  }
  return removal;
}

}  // namespace warptune::source
