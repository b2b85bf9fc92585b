#pragma once

#include <string>
#include <string_view>

namespace warptune::emulator {

struct Token {
  // A word keeps its dots ("ld.global.f32", "%tid.x"). A directive starts with its only one.
  enum Kind { kEnd, kWord, kDirective, kNumber, kString, kPunctuation };

  Kind kind = kEnd;
  std::string_view text;
  int line = 1;
};

// Splits PTX into tokens, one ahead. The text must outlive the lexer and its tokens.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) { Next(); }

  const Token& Peek() const { return token_; }
  Token Next();
  bool Accept(std::string_view text);
  void Expect(std::string_view text);
  std::string Expect(Token::Kind kind, const char* what);
  void SkipPast(std::string_view text);
  void SkipRestOfLine(int line);
  [[noreturn]] void Unexpected(std::string_view wanted) const;

 private:
  void SkipBlanks();
  size_t WordLength(bool with_dots) const;
  size_t NumberLength() const;

  std::string_view rest_;
  Token token_;
  int line_ = 1;
};

}  // namespace warptune::emulator
