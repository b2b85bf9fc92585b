#pragma once

#include <span>
#include <string_view>
#include <vector>

// Reads CUDA C++ as it is written: macros are not expanded, and all branches of an #if count.
namespace warptune::source {

struct Token {
  enum class Kind { kWord, kNumber, kLiteral, kSymbol };

  Kind kind;
  std::string_view text;     // in the file
  bool conditional = false;  // it is inside an #if, other than an include guard
  bool repeated = false;     // it is a bracket that an earlier branch of that #if has too

  bool is_word() const { return kind == Kind::kWord; }
  bool Is(std::string_view other) const { return !repeated && text == other; }

  // `words` are separated by single spaces.
  bool IsAnyOf(std::string_view words) const;
};

using Tokens = std::span<const Token>;

struct Directive {
  std::string_view name;      // such as "include"
  std::vector<Token> tokens;  // after the name
  std::string_view text;      // from the # to the last token
  size_t position;            // how many tokens of code come before it

  // What an #include names, without its quotes or brackets; empty for any other directive.
  std::string_view Header() const;

  // Whether it is an `#ifndef X`, and `next` is a `#define X`.
  bool Guards(const Directive& next) const;
};

// It refers to the text, which must outlive it. Comments and `#if 0` leave nothing in it.
struct TokenizedFile {
  std::vector<Token> code;
  std::vector<Directive> directives;

  // Takes any text.
  static TokenizedFile Of(std::string_view text);
};

// Whether `word` is among `words`, which are separated by single spaces.
bool IsListed(std::string_view word, std::string_view words);

}  // namespace warptune::source
