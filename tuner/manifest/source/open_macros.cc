#include "tuner/manifest/source/open_macros.h"

#include <algorithm>

#include "base/text.h"

namespace warptune::source {
namespace {

constexpr std::string_view kReservedPrefixes[] = {"_",    "WT_",          "T_",          "DTYPE_",
                                                  "CUDA", "CUB_",         "hip",         "cuda",
                                                  "nv_",  "thread_local", "kernel_tuner"};

// People write macros in capitals, and Kernel Tuner's users in lower case with underscores.
bool LooksLikeMacro(std::string_view word) {
  const auto starts = [&](std::string_view prefix) { return word.starts_with(prefix); };
  if (word == "T" || word.ends_with("_t") || word.ends_with("_cast")) return false;
  return (word == Upper(word) || word.find('_') != std::string_view::npos) &&
         std::ranges::none_of(kReservedPrefixes, starts);
}

bool IsTypeOrQualifier(const Token& token) {
  return token.is_word() && !token.IsAnyOf("return else case do unroll if elif");
}

class OpenMacroFinder {
 public:
  explicit OpenMacroFinder(const ParsedSources& sources) : macros_(sources.macros()) {
    for (const ParsedSources::File& file : sources.files()) {
      if (!file.is_own) continue;
      for (const Declaration& declaration : file.declarations) AddDeclared(declaration);
      ReadCode(file.tokens.code);
      ReadDirectives(file.tokens.directives);
    }
    // Of the macros, only those that the code expands count.
    while (!unexpanded_.empty()) {
      const std::string_view name = unexpanded_.back();
      unexpanded_.pop_back();
      while (const auto definition = definitions_.extract(name)) ReadMacro(definition.mapped());
    }
    std::erase_if(found_, [&](const OpenMacro& macro) {
      if (macros_.Has(macro.name)) return !macro.fallback;
      return declared_.contains(macro.name);
    });
  }

  std::vector<OpenMacro> Result() && { return std::move(found_); }

 private:
  void AddDeclared(const Declaration& declaration) {
    declared_.insert(declaration.names.begin(), declaration.names.end());
    for (const Tokens parameter : SplitAtCommas(declaration.parameters)) {
      const bool is_function = declaration.kind == Declaration::Kind::kFunction;
      if (const Token* name = NameOfParameter(parameter); name != nullptr && is_function) {
        declared_.insert(name->text);
      }
    }
    for (const Declaration& member : declaration.members) AddDeclared(member);
  }

  OpenMacro& Add(std::string_view name, OpenMacro::Role role) {
    const auto [position, fresh] = positions_.try_emplace(name, found_.size());
    if (fresh) found_.push_back({std::string(name), role, std::nullopt});
    return found_[position->second];
  }

  void ReadCode(Tokens code, const Words& macro_parameters = {}) {
    const Token nothing{Token::Kind::kSymbol, ";"};
    for (size_t at = 0; at < code.size(); ++at) {
      const Token &word = code[at], &before = at > 0 ? code[at - 1] : nothing,
                  &after = at + 1 < code.size() ? code[at + 1] : nothing;
      if (macros_.Has(word.text)) unexpanded_.push_back(word.text);
      if (!word.is_word() || !LooksLikeMacro(word.text) || macro_parameters.contains(word.text) ||
          before.IsAnyOf(". -> :: ##") || after.IsAnyOf("( :: ##")) {
        continue;
      }
      const bool names_a_type = after.is_word() || (after.Is("*") && before.IsAnyOf("const"));
      if (names_a_type) {
        Add(word.text, OpenMacro::Role::kType).role = OpenMacro::Role::kType;
      } else if (IsTypeOrQualifier(before) || after.IsAnyOf("= [ . ->")) {
        declared_.insert(word.text);
      } else {
        Add(word.text, OpenMacro::Role::kNumber);
      }
    }
  }

  void ReadDirectives(const std::vector<Directive>& directives) {
    for (size_t at = 0; at < directives.size(); ++at) {
      const Directive& directive = directives[at];
      const Tokens tokens = directive.tokens;
      if (IsListed(directive.name, "if elif")) {
        ReadCondition(tokens);
      } else if (directive.name == "pragma" && !tokens.empty() && tokens[0].Is("unroll")) {
        ReadCode(tokens);
      } else if (directive.name == "define" && tokens.size() > 1) {
        const auto number = tokens.size() == 2 ? ParseInteger(tokens[1].text) : std::nullopt;
        if (number && at > 0 && directives[at - 1].Guards(directive) &&
            LooksLikeMacro(tokens[0].text)) {
          Add(tokens[0].text, OpenMacro::Role::kNumber).fallback = number;
        }
        definitions_.emplace(tokens[0].text, tokens);
      }
    }
  }

  // A name that is only asked about with `defined` would be on at any value.
  void ReadCondition(Tokens tokens) {
    for (size_t at = 0; at < tokens.size(); ++at) {
      if (tokens[at].IsAnyOf("defined __has_include")) {
        at += at + 1 < tokens.size() && tokens[at + 1].Is("(") ? 2 : 1;
      } else if (tokens[at].is_word() && LooksLikeMacro(tokens[at].text)) {
        Add(tokens[at].text, OpenMacro::Role::kCondition);
        unexpanded_.push_back(tokens[at].text);
      }
    }
  }

  void ReadMacro(Tokens tokens) {
    Words parameters;
    size_t body = 1;
    if (tokens[1].Is("(") && tokens[1].text.begin() == tokens[0].text.end()) {
      for (; body < tokens.size() && !tokens[body].Is(")"); ++body)
        parameters.insert(tokens[body].text);
    }
    ReadCode(tokens.subspan(body), parameters);
  }

  const Macros& macros_;
  Words declared_;
  std::multimap<std::string_view, Tokens> definitions_;
  std::vector<std::string_view> unexpanded_;
  std::vector<OpenMacro> found_;
  std::map<std::string_view, size_t> positions_;
};

}  // namespace

std::vector<OpenMacro> FindOpenMacros(const ParsedSources& sources) {
  return OpenMacroFinder(sources).Result();
}

}  // namespace warptune::source
