#include "emulator/ptx/lexer.h"

#include <algorithm>
#include <cctype>

#include "emulator/error.h"

namespace warptune::emulator {
namespace {

bool IsWordCharacter(unsigned char c) { return std::isalnum(c) || c == '_' || c == '$'; }

}  // namespace

void Lexer::SkipBlanks() {
  while (!rest_.empty()) {
    size_t length = 1;
    if (rest_.starts_with("//")) {
      length = std::min(rest_.find('\n'), rest_.size());
    } else if (rest_.starts_with("/*")) {
      length = std::min(rest_.find("*/", 2), rest_.size() - 2) + 2;
    } else if (!std::isspace(static_cast<unsigned char>(rest_[0]))) {
      return;
    }
    line_ += std::count(rest_.begin(), rest_.begin() + length, '\n');
    rest_.remove_prefix(length);
  }
}

size_t Lexer::WordLength(bool with_dots) const {
  size_t length = 1;
  while (length < rest_.size()) {
    if (rest_.substr(length).starts_with("::")) {
      length += 2;
    } else if (IsWordCharacter(rest_[length]) || (with_dots && rest_[length] == '.')) {
      ++length;
    } else {
      break;
    }
  }
  return length;
}

size_t Lexer::NumberLength() const {
  size_t length = WordLength(true);
  const std::string_view digits = rest_.substr(0, length);
  const bool signed_exponent = digits.find('.') != std::string_view::npos &&
                               (digits.ends_with('e') || digits.ends_with('E'));
  if (signed_exponent && length < rest_.size()) {
    length = std::min(rest_.find_first_not_of("0123456789", length + 1), rest_.size());
  }
  return length;
}

Token Lexer::Next() {
  const Token current = token_;
  SkipBlanks();
  Token::Kind kind = Token::kPunctuation;
  size_t length = 1;
  if (rest_.empty()) {
    kind = Token::kEnd;
    length = 0;
  } else if (std::isdigit(static_cast<unsigned char>(rest_[0]))) {
    kind = Token::kNumber;
    length = NumberLength();
  } else if (IsWordCharacter(rest_[0]) || rest_[0] == '%' || rest_[0] == '.') {
    kind = rest_[0] == '.' ? Token::kDirective : Token::kWord;
    length = WordLength(kind == Token::kWord);
  } else if (rest_[0] == '"') {
    kind = Token::kString;
    length = std::min(rest_.find('"', 1), rest_.size() - 1) + 1;
  } else if (rest_.starts_with("<<") || rest_.starts_with(">>")) {
    length = 2;
  }
  token_ = {kind, rest_.substr(0, length), line_};
  rest_.remove_prefix(length);
  return current;
}

bool Lexer::Accept(std::string_view text) {
  if (token_.text != text) return false;
  Next();
  return true;
}

void Lexer::Expect(std::string_view text) {
  if (!Accept(text)) Unexpected(text);
}

std::string Lexer::Expect(Token::Kind kind, const char* what) {
  if (token_.kind != kind) Unexpected(what);
  return std::string(Next().text);
}

void Lexer::SkipPast(std::string_view text) {
  while (!Accept(text)) {
    if (token_.kind == Token::kEnd) Unexpected(text);
    Next();
  }
}

void Lexer::SkipRestOfLine(int line) {
  while (token_.kind != Token::kEnd && token_.line == line) Next();
}

void Lexer::Unexpected(std::string_view wanted) const {
  const std::string found(token_.kind == Token::kEnd ? "the end" : token_.text);
  Fail(Status::kInvalidPtx, "PTX line %d: expected %s, found %s", token_.line,
       std::string(wanted).c_str(), found.c_str());
}

}  // namespace warptune::emulator
