#include "emulator/ptx/operand_parser.h"

#include <charconv>

namespace warptune::emulator {
namespace {

// Parentheses and signs recurse, and hostile text must not exhaust the stack.
constexpr int kMaxExpressionDepth = 64;

Term ParseLiteral(Lexer& lexer) {
  if (lexer.Peek().kind != Token::kNumber) lexer.Unexpected("a number");
  std::string_view text = lexer.Peek().text;
  Term term;
  std::from_chars_result parsed;
  if (text.find('.') != std::string_view::npos) {
    double value = 0;
    parsed = std::from_chars(text.begin(), text.end(), value);
    term = {.kind = Term::kFloat64, .value = std::bit_cast<uint64_t>(value)};
  } else {
    if (text.ends_with('U')) text.remove_suffix(1);
    int base = text[0] == '0' ? 8 : 10;
    if (text.size() > 2 && text[0] == '0' && text[1] > '9') {
      const char prefix = static_cast<char>(text[1] | ' ');
      base = prefix == 'b' ? 2 : 16;
      term.kind = prefix == 'f' ? Term::kFloat32 : prefix == 'd' ? Term::kFloat64 : Term::kInteger;
      text.remove_prefix(2);
    }
    parsed = std::from_chars(text.begin(), text.end(), term.value, base);
  }
  if (parsed.ec != std::errc() || parsed.ptr != text.end()) lexer.Unexpected("a number");
  lexer.Next();
  return term;
}

int Precedence(std::string_view op) {
  if (op == "*" || op == "/") return 6;
  if (op == "+" || op == "-") return 5;
  if (op == "<<" || op == ">>") return 4;
  return op == "&" ? 3 : op == "^" ? 2 : op == "|" ? 1 : 0;
}

Term ParseExpression(Lexer& lexer, int weakest, int depth);

Term ParseFactor(Lexer& lexer, int depth) {
  if (depth > kMaxExpressionDepth) lexer.Unexpected("a shallower expression");
  if (lexer.Accept("WARP_SZ")) return {.value = 32};
  if (lexer.Accept("+")) return ParseFactor(lexer, depth + 1);
  if (lexer.Accept("~")) return {.value = ~ParseFactor(lexer, depth + 1).value};
  if (lexer.Accept("-")) {
    Term term = ParseFactor(lexer, depth + 1);
    const uint64_t sign = term.kind == Term::kFloat32 ? 1UL << 31 : 1UL << 63;
    term.value = term.kind == Term::kInteger ? -term.value : term.value ^ sign;
    return term;
  }
  if (!lexer.Accept("(")) return ParseLiteral(lexer);
  Term term = ParseExpression(lexer, 1, depth + 1);
  lexer.Expect(")");
  return term;
}

// Inline assembly leaves its constant arithmetic to the assembler.
Term ParseExpression(Lexer& lexer, int weakest, int depth) {
  Term left = ParseFactor(lexer, depth);
  while (left.kind == Term::kInteger && Precedence(lexer.Peek().text) >= weakest) {
    const std::string_view op = lexer.Next().text;
    const uint64_t right = ParseExpression(lexer, Precedence(op) + 1, depth + 1).value;
    const auto signed_left = static_cast<int64_t>(left.value);
    if (op == "/" && static_cast<int64_t>(right) <= 0) lexer.Unexpected("a positive divisor");
    if (op == "/") left.value = signed_left / static_cast<int64_t>(right);
    if (op == "*") left.value *= right;
    if (op == "+") left.value += right;
    if (op == "-") left.value -= right;
    if (op == "<<") left.value <<= right % 64;
    if (op == ">>") left.value = signed_left >> right % 64;
    if (op == "&") left.value &= right;
    if (op == "^") left.value ^= right;
    if (op == "|") left.value |= right;
  }
  return left;
}

void ParseTerms(Lexer& lexer, std::string_view closer, std::vector<Term>& terms) {
  if (lexer.Accept(closer)) return;
  do {
    terms.push_back(ParseTerm(lexer));
  } while (lexer.Accept(","));
  lexer.Expect(closer);
}

}  // namespace

uint64_t ParseCount(Lexer& lexer) { return ParseLiteral(lexer).value; }

Term ParseTerm(Lexer& lexer) {
  const bool negated = lexer.Accept("!");
  if (lexer.Peek().kind != Token::kWord || lexer.Peek().text == "WARP_SZ") {
    Term literal = ParseExpression(lexer, 1, 0);
    if (negated) literal.value = literal.value == 0;
    return literal;
  }
  Term term{.kind = Term::kName, .negated = negated, .name = std::string(lexer.Next().text)};
  if (term.name == "generic" && lexer.Accept("(")) {
    term.name = lexer.Expect(Token::kWord, "a variable");
    lexer.Expect(")");
  }
  if (lexer.Peek().text == "+" || lexer.Peek().text == "-") {
    term.value = ParseExpression(lexer, 1, 0).value;
  }
  return term;
}

Operand ParseOperand(Lexer& lexer, bool in_call) {
  Operand operand;
  if (lexer.Accept("{")) {
    operand.kind = Operand::kVector;
    ParseTerms(lexer, "}", operand.terms);
  } else if (in_call && lexer.Accept("(")) {
    operand.kind = Operand::kList;
    ParseTerms(lexer, ")", operand.terms);
  } else if (lexer.Accept("[")) {
    operand = {Operand::kAddress, {ParseTerm(lexer)}};
    if (lexer.Accept(",")) {
      lexer.Expect("{");
      ParseTerms(lexer, "}", operand.terms);
    }
    lexer.Expect("]");
  } else {
    operand.terms.push_back(ParseTerm(lexer));
    if (lexer.Accept("|")) {
      operand.kind = Operand::kPair;
      operand.terms.push_back(ParseTerm(lexer));
    }
  }
  return operand;
}

}  // namespace warptune::emulator
