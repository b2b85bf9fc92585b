#include "tuner/manifest/source/declarations.h"

#include <algorithm>

namespace warptune::source {
namespace {

// Deeper scopes are left unread.
constexpr int kDeepestScope = 32;

// Words that take parentheses and are no function's name.
constexpr std::string_view kAttributes =
    "__attribute__ __declspec __launch_bounds__ __cluster_dims__ __maxnreg__ __align__ alignas "
    "decltype noexcept throw asm __asm__ requires explicit";

constexpr std::string_view kAfterParameters = "const volatile noexcept override final try";

// For each opening bracket, the position of its partner.
std::optional<std::vector<size_t>> PairBrackets(Tokens code) {
  std::vector<size_t> partners(code.size()), open;
  for (size_t at = 0; at < code.size(); ++at) {
    if (code[at].kind != Token::Kind::kSymbol) continue;
    if (code[at].IsAnyOf("( [ {")) open.push_back(at);
    if (!code[at].IsAnyOf(") ] }")) continue;
    if (open.empty()) return std::nullopt;
    partners[open.back()] = at;
    open.pop_back();
  }
  if (!open.empty()) return std::nullopt;
  return partners;
}

class DeclarationReader {
 public:
  DeclarationReader(Tokens code, std::vector<size_t> partners, const Words& whole_macros)
      : code_(code), partners_(std::move(partners)), whole_macros_(whole_macros) {}

  struct Scope {
    size_t end;
    std::string namespaces;
    std::string_view class_name;
    bool is_class = false;
    int depth = 0;
  };

  void ReadScope(size_t at, const Scope& scope, std::vector<Declaration>& found) const {
    while (at < scope.end && scope.depth < kDeepestScope) {
      if (code_[at].Is(";")) {
        ++at;
      } else if (code_[at].IsAnyOf("public protected private") && Is(at + 1, ":")) {
        at += 2;
      } else if (const auto inner = OpenNamespace(at, scope)) {
        ReadScope(inner->first, inner->second, found);
        at = inner->second.end + 1;
      } else {
        at += found.emplace_back(Read(at, scope)).tokens.size();
      }
    }
  }

 private:
  // What has been seen of the declaration so far.
  struct Progress {
    size_t first;
    std::optional<size_t> word = {},
                          name = {};  // the latest that could be a name; the first that is
    int words_after_class_key = -1;
    bool is_function = false, is_alias = false, is_enum = false, is_special = false;
    bool in_initializer = false, after_colon = false, after_arrow = false;
  };

  bool Is(size_t at, std::string_view text) const {
    return at < code_.size() && code_[at].Is(text);
  }
  Tokens Between(size_t from, size_t to) const { return code_.subspan(from, to - from); }

  // The next token that is not inside this one's brackets.
  size_t After(size_t at) const { return std::max(at, partners_[at]) + 1; }

  // The `>` for the `<` at `open`; nothing if that is a comparison.
  std::optional<size_t> CloseOfAngle(size_t open, size_t end) const {
    constexpr size_t kFarthest = 1024;
    int depth = 0;
    for (size_t at = open; at < std::min(end, open + kFarthest) && !Is(at, ";"); at = After(at)) {
      depth += int{Is(at, "<")} - int{Is(at, ">")};
      if (depth == 0) return at;
    }
    return std::nullopt;
  }

  // If a namespace or an `extern "C" {` starts here, its first token and its scope.
  std::optional<std::pair<size_t, Scope>> OpenNamespace(size_t at, Scope scope) const {
    if (Is(at, "inline")) ++at;
    if (Is(at, "extern") && Is(at + 2, "{") && code_[at + 1].kind == Token::Kind::kLiteral) {
      at += 2;
    } else if (Is(at, "namespace")) {
      for (++at; at < scope.end && (code_[at].is_word() || Is(at, "::")); ++at) {
        if (code_[at].is_word()) scope.namespaces.append(code_[at].text).append("::");
      }
    } else {
      return std::nullopt;
    }
    if (!Is(at, "{")) return std::nullopt;
    scope.end = partners_[at];
    ++scope.depth;
    return std::pair(at + 1, std::move(scope));
  }

  Declaration Read(size_t first, const Scope& scope) const {
    Declaration found{.scope = scope.namespaces};
    if (whole_macros_.contains(code_[first].text)) {
      found.tokens = Between(first, Is(first + 1, "(") ? After(first + 1) : first + 1);
      return found;
    }
    Progress seen{first};
    size_t at = first;
    for (bool ended = false; !ended && at < scope.end; at = After(at)) {
      ended = Step(at, scope, seen, found);
    }
    found.tokens = Between(first, std::min(at, scope.end));
    found.head = Between(first, seen.name.value_or(first));
    Classify(seen, scope, found);
    return found;
  }

  // Takes in the token at `at`, and may move on past others. Returns whether it is the last.
  bool Step(size_t& at, const Scope& scope, Progress& seen, Declaration& found) const {
    const Token& token = code_[at];
    if (token.is_word()) {
      ReadWord(at, scope, seen);
    } else if (token.Is("<") && at > seen.first && code_[at - 1].is_word()) {
      const size_t close = CloseOfAngle(at, scope.end).value_or(at);
      if (code_[at - 1].Is("template") && close > at) {
        found.is_template = true;
        found.template_parameters = Between(at + 1, close);
      }
      at = close;
    } else if (token.Is("(")) {
      ReadParentheses(at, seen, found);
    } else if (token.Is("{")) {
      return ReadBraces(at, scope, seen, found);
    } else if (token.Is("->")) {
      seen.after_arrow = true;
    } else if (token.IsAnyOf("; = , : [") && !Is(at + 1, "[")) {
      if (!seen.is_function) NameLatestWord(seen, found);
      seen.in_initializer = token.Is("=") || (seen.in_initializer && !token.Is(","));
      seen.after_colon |= token.Is(":");
    }
    return token.Is(";");
  }

  void ReadWord(size_t& at, const Scope& scope, Progress& seen) const {
    const Token& word = code_[at];
    if (word.IsAnyOf(kAttributes)) {
      if (Is(at + 1, "(")) ++at;
    } else if (seen.in_initializer || seen.after_colon || seen.after_arrow) {
      return;
    } else if (word.IsAnyOf("typedef using namespace concept")) {
      seen.is_alias = true;
    } else if (word.IsAnyOf("struct class union enum")) {
      seen.words_after_class_key = 0;
      seen.is_enum |= word.Is("enum");
    } else if (word.Is("operator")) {
      seen.word = at;
      seen.is_special = true;
      if (Is(at + 1, "(")) at += 2;
      while (at + 1 < scope.end && !code_[at + 1].IsAnyOf("( ;")) at = After(at + 1) - 1;
    } else if (!word.IsAnyOf(kAfterParameters)) {
      // What looked like a function's name was a macro, as in `struct ALIGN(16) Pair`.
      if (seen.words_after_class_key >= 0) seen.is_function = false;
      if (seen.words_after_class_key >= 0) ++seen.words_after_class_key;
      seen.word = at;
    }
  }

  void ReadParentheses(size_t at, Progress& seen, Declaration& found) const {
    if (!seen.word || seen.in_initializer || seen.after_colon || seen.after_arrow) return;
    if (code_[at + 1].IsAnyOf("* &") && code_[at + 2].is_word()) {  // a pointer to a function
      seen.word = at + 2;
      NameLatestWord(seen, found);
      return;
    }
    // Any earlier candidate was a macro among the qualifiers.
    found.names.clear();
    seen.name.reset();
    NameLatestWord(seen, found);
    found.parameters = Between(at + 1, partners_[at]);
    seen.is_function = true;
  }

  bool ReadBraces(size_t at, const Scope& scope, Progress& seen, Declaration& found) const {
    if (seen.in_initializer) return false;
    if (seen.is_function) {
      // Among a constructor's initializers, braces follow a member's name.
      found.has_body = !seen.after_colon || !(code_[at - 1].is_word() || code_[at - 1].Is(">"));
      return found.has_body;
    }
    NameLatestWord(seen, found);
    if (seen.words_after_class_key < 0 || found.has_body) return false;
    found.has_body = true;
    seen.after_colon = false;
    if (seen.is_enum) {
      for (const Tokens item : SplitAtCommas(Between(at + 1, partners_[at]))) {
        found.names.push_back(item.front().text);
      }
    } else {
      const std::string_view name = found.names.empty() ? "" : found.names.back();
      ReadScope(at + 1, {partners_[at], "", name, true, scope.depth + 1}, found.members);
    }
    return false;
  }

  void NameLatestWord(Progress& seen, Declaration& found) const {
    if (!seen.word) return;
    const size_t at = *seen.word;
    seen.word.reset();
    found.names.push_back(code_[at].text);
    if (seen.name) return;
    seen.name = at;
    found.is_qualified = at > seen.first && code_[at - 1].Is("::");
    found.is_specialized = Is(at + 1, "<");
  }

  void Classify(const Progress& seen, const Scope& scope, Declaration& found) const {
    using enum Declaration::Kind;
    const size_t name = seen.name.value_or(seen.first);
    const bool is_constructor =
        seen.is_function &&
        (code_[name].Is(scope.class_name) || (name > 0 && code_[name - 1].Is("~")) ||
         (found.is_qualified && name > 1 && code_[name - 2].Is(code_[name].text)));
    if (seen.is_function && (seen.is_special || is_constructor)) {
      found.kind = kFunction;
      found.names.clear();
    } else if (!seen.name || (name == seen.first && !found.has_body) ||
               (Is(seen.first, "using") && Is(seen.first + 1, "namespace"))) {
      found.kind = kOther;  // such as a static_assert, or a macro's call
    } else if (seen.is_function && !seen.is_alias) {
      found.kind = kFunction;
    } else {
      const bool is_type = seen.is_alias || found.has_body || seen.words_after_class_key == 1;
      found.kind = is_type ? kType : kVariable;
    }
  }

  Tokens code_;
  std::vector<size_t> partners_;
  const Words& whole_macros_;
};

}  // namespace

std::optional<std::vector<Declaration>> ReadDeclarations(Tokens code, const Words& whole_macros) {
  std::optional<std::vector<size_t>> partners = PairBrackets(code);
  if (!partners) return std::nullopt;
  std::vector<Declaration> found;
  DeclarationReader(code, std::move(*partners), whole_macros).ReadScope(0, {code.size()}, found);
  return found;
}

Words WholeMacros(const Macros& macros) {
  return macros.Yielding([](const Token& token) { return token.IsAnyOf("{ } ;"); });
}

std::vector<Tokens> SplitAtCommas(Tokens tokens) {
  std::vector<Tokens> pieces;
  size_t first = 0;
  int depth = 0;
  for (size_t at = 0; at <= tokens.size(); ++at) {
    if (at < tokens.size() && (depth > 0 || !tokens[at].Is(","))) {
      depth += int{tokens[at].IsAnyOf("( [ { <")} - int{tokens[at].IsAnyOf(") ] } >")};
      continue;
    }
    if (at > first) pieces.push_back(tokens.subspan(first, at - first));
    first = at + 1;
  }
  return pieces;
}

const Token* NameOfParameter(Tokens parameter) {
  const Token* name = nullptr;
  for (const Token& token : parameter) {
    if (token.IsAnyOf("= [")) break;
    if (token.is_word()) name = &token;
  }
  return name;
}

}  // namespace warptune::source
