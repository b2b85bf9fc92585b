#include "tuner/manifest/source/tokens.h"

#include <algorithm>
#include <cctype>
#include <optional>
#include <string>

#include "base/text.h"

namespace warptune::source {
namespace {

class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) {}

  bool done() const { return rest_.empty(); }

  // The tokens up to the end of the line, and past any that a backslash or a comment continues.
  std::vector<Token> Line() {
    std::vector<Token> tokens;
    while (!rest_.empty() && !rest_.starts_with('\n')) {
      if (rest_.starts_with("\\\n")) {
        Take(2);
      } else if (rest_.starts_with("//")) {
        size_t end = rest_.find('\n');
        while (end != kNone && rest_[end - 1] == '\\') end = rest_.find('\n', end + 1);
        Take(end);
      } else if (rest_.starts_with("/*")) {
        Take(Past("*/", 2));
      } else if (std::isspace(static_cast<unsigned char>(rest_.front())) != 0) {
        Take(1);
      } else {
        tokens.push_back(Next());
      }
    }
    Take(1);
    return tokens;
  }

 private:
  static constexpr size_t kNone = std::string_view::npos;

  std::string_view Take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  size_t Past(std::string_view ending, size_t from) const {
    const size_t at = rest_.find(ending, from);
    return at == kNone ? at : at + ending.size();
  }

  Token Next() {
    using enum Token::Kind;
    const char first = rest_.front();
    if (first == '"' || first == '\'') return {kLiteral, Take(QuotedLength())};
    if (!IsWordCharacter(first)) {
      for (const std::string_view symbol :
           {"<<<", "::", "->", "##", "<<", "<=", ">=", "==", "!="}) {
        if (rest_.starts_with(symbol)) return {kSymbol, Take(symbol.size())};
      }
      return {kSymbol, Take(1)};
    }
    const bool is_number = std::isdigit(static_cast<unsigned char>(first)) != 0;
    const auto belongs = [&](char c) {
      return IsWordCharacter(c) || (is_number && (c == '.' || c == '\''));
    };
    const size_t length = std::ranges::find_if_not(rest_, belongs) - rest_.begin();
    if (rest_.substr(length).starts_with('"') &&
        IsListed(rest_.substr(0, length), "R LR uR UR u8R")) {
      constexpr size_t kLongestDelimiter = 16;
      const std::string_view after = rest_.substr(length + 1, kLongestDelimiter);
      const std::string delimiter(after.substr(0, after.find('(')));
      return {kLiteral, Take(Past(')' + delimiter + '"', length + 1))};
    }
    return {is_number ? kNumber : kWord, Take(length)};
  }

  // A quote that is never closed ends with its line.
  size_t QuotedLength() const {
    size_t at = 1;
    while (at < rest_.size() && rest_[at] != rest_.front() && rest_[at] != '\n') {
      at += rest_[at] == '\\' ? 2 : 1;
    }
    return at < rest_.size() && rest_[at] != '\n' ? at + 1 : at;
  }

  std::string_view rest_;
};

int Nesting(const Token& token) {
  if (token.kind != Token::Kind::kSymbol) return 0;
  return int{token.IsAnyOf("( [ {")} - int{token.IsAnyOf(") ] }")};
}

// Follows the branches of #if, so that brackets pair up even where each branch opens its own.
class FileBuilder {
 public:
  void AddCode(const std::vector<Token>& tokens) {
    if (!open_.empty() && open_.back().dead) return;
    for (Token token : tokens) {
      token.conditional = !open_.empty() && open_.back().conditional;
      if (const int step = Nesting(token); step != 0) {
        depth_ += step;
        brackets_.push_back(file_.code.size());
      }
      file_.code.push_back(token);
    }
  }

  void AddDirective(Directive directive) {
    directive.position = file_.code.size();
    if (IsListed(directive.name, "if ifdef ifndef")) {
      open_.emplace_back();
      StartBranch(directive);
    } else if (IsListed(directive.name, "elif else endif") && !open_.empty()) {
      EndBranch();
      directive.name == "endif" ? open_.pop_back() : StartBranch(directive);
    } else if (!open_.empty() && !file_.directives.empty() &&
               file_.directives.back().Guards(directive)) {
      open_.back().conditional = Outer().conditional;
    }
    if (open_.empty() || !open_.back().dead) file_.directives.push_back(std::move(directive));
  }

  TokenizedFile Finish() && { return std::move(file_); }

 private:
  struct Conditional {
    size_t first_bracket = 0;  // these four are the present branch's
    int64_t depth = 0;
    bool dead = false, conditional = false;
    bool unbalanced = false;  // an earlier branch was
  };

  Conditional Outer() const { return open_.size() > 1 ? open_[open_.size() - 2] : Conditional{}; }

  void StartBranch(const Directive& directive) {
    const bool never = directive.tokens.size() == 1 && directive.tokens[0].Is("0");
    open_.back() = {brackets_.size(), depth_, never || Outer().dead, true, open_.back().unbalanced};
  }

  void EndBranch() {
    Conditional& branch = open_.back();
    if (depth_ == branch.depth) return;
    if (branch.unbalanced) {
      for (; brackets_.size() > branch.first_bracket; brackets_.pop_back()) {
        file_.code[brackets_.back()].repeated = true;
      }
      depth_ = branch.depth;
    }
    branch.unbalanced = true;
  }

  TokenizedFile file_;
  std::vector<Conditional> open_;
  std::vector<size_t> brackets_;  // the positions of those that count
  int64_t depth_ = 0;
};

}  // namespace

bool IsListed(std::string_view word, std::string_view words) {
  if (word.empty()) return false;
  for (size_t at = 0; (at = words.find(word, at)) != std::string_view::npos; ++at) {
    const size_t end = at + word.size();
    if ((at == 0 || words[at - 1] == ' ') && (end == words.size() || words[end] == ' '))
      return true;
  }
  return false;
}

bool Token::IsAnyOf(std::string_view words) const { return !repeated && IsListed(text, words); }

std::string_view Directive::Header() const {
  if (name != "include" || tokens.empty() || tokens[0].is_word()) return {};
  const std::string_view spelt(tokens.front().text.begin(), tokens.back().text.end());
  return spelt.substr(1, spelt.find_first_of(">\"", 1) - 1);
}

bool Directive::Guards(const Directive& next) const {
  return name == "ifndef" && next.name == "define" && !tokens.empty() && !next.tokens.empty() &&
         tokens[0].text == next.tokens[0].text;
}

TokenizedFile TokenizedFile::Of(std::string_view text) {
  FileBuilder builder;
  for (Lexer lexer(text); !lexer.done();) {
    const std::vector<Token> line = lexer.Line();
    if (line.empty() || !line[0].Is("#")) {
      builder.AddCode(line);
    } else if (line.size() > 1) {
      builder.AddDirective({.name = line[1].text,
                            .tokens = {line.begin() + 2, line.end()},
                            .text = {line.front().text.begin(), line.back().text.end()}});
    }
  }
  return std::move(builder).Finish();
}

}  // namespace warptune::source
