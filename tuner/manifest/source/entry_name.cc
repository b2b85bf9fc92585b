#include "tuner/manifest/source/entry_name.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "tuner/manifest/source/tokens.h"

namespace warptune {
namespace {

// This bounds the depth of the recursion too.
constexpr size_t kMaxEntryLength = 1000;

// name     = ["::"] part {"::" part}
// part     = word ["<" [argument {"," argument}] ">"]
// argument = one or more of: a name, a number, one of + - * / %, or ["sizeof"] "(" argument ")"
class EntryParser {
 public:
  explicit EntryParser(source::Tokens tokens) : rest_(tokens) {}

  // Empty if the tokens are anything but a name.
  std::string Parse() && { return Name() && rest_.empty() ? std::move(written_) : ""; }

 private:
  bool At(std::string_view symbols) const { return !rest_.empty() && rest_[0].IsAnyOf(symbols); }
  bool At(source::Token::Kind kind) const { return !rest_.empty() && rest_[0].kind == kind; }

  template <class Wanted>
  bool Accept(Wanted wanted) {
    if (!At(wanted)) return false;
    written_ += rest_[0].text;
    rest_ = rest_.subspan(1);
    return true;
  }

  bool Name() {
    Accept("::");
    do {
      if (!Accept(source::Token::Kind::kWord)) return false;
      if (Accept("<") && !Arguments()) return false;
    } while (Accept("::"));
    return true;
  }

  bool Arguments() {
    if (Accept(">")) return true;
    while (Argument()) {
      if (!Accept(",")) return Accept(">");
      written_ += ' ';
    }
    return false;
  }

  // The spaces between its pieces keep them from becoming other tokens, or a comment.
  bool Argument() {
    while (Piece()) {
      if (At(", > )")) return true;
      written_ += ' ';
    }
    return false;
  }

  bool Piece() {
    if (Accept("sizeof") || At("(")) return Accept("(") && Argument() && Accept(")");
    return Accept("+ - * / %") || Accept(source::Token::Kind::kNumber) || (Name() && !At("("));
  }

  source::Tokens rest_;
  std::string written_;
};

}  // namespace

std::string ParseEntryName(const std::string& text) {
  if (IsIdentifier(text)) return text;
  if (text.size() > kMaxEntryLength) throw InvalidInput("is over {} characters", kMaxEntryLength);
  const bool plain_characters = std::ranges::all_of(text, [](char c) {
    return IsWordCharacter(c) || std::string_view(" :<>,+-*/%()").find(c) != std::string_view::npos;
  });
  const bool has_comment =
      text.find("//") != std::string::npos || text.find("/*") != std::string::npos;
  std::string name;
  if (plain_characters && !has_comment) {
    name = EntryParser(source::TokenizedFile::Of(text).code).Parse();
  }
  if (name.empty()) {
    throw InvalidInput("'{}' is not a name, such as scale or ns::scale<float, BLOCK>",
                       Printable(text));
  }
  return name;
}

}  // namespace warptune
