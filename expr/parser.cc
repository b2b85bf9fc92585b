#include "expr/parser.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>
#include <span>

#include "base/error.h"
#include "base/text.h"
#include "expr/expression.h"

namespace warptune {
namespace {

using v1::Expr;

struct Operator {
  std::string_view token;
  Expr::Op op;
};

// A token comes before any that is a prefix of it.
constexpr Operator kComparisons[] = {{"<=", Expr::LESS_EQUAL}, {">=", Expr::GREATER_EQUAL},
                                     {"==", Expr::EQUAL},      {"!=", Expr::NOT_EQUAL},
                                     {"<", Expr::LESS},        {">", Expr::GREATER},
                                     {"in", Expr::IN},         {"not", Expr::NOT_IN}};
constexpr Operator kBitOrs[] = {{"|", Expr::BIT_OR}};
constexpr Operator kBitXors[] = {{"^", Expr::BIT_XOR}};
constexpr Operator kBitAnds[] = {{"&", Expr::BIT_AND}};
constexpr Operator kShifts[] = {{"<<", Expr::SHIFT_LEFT}, {">>", Expr::SHIFT_RIGHT}};
constexpr Operator kSums[] = {{"+", Expr::ADD}, {"-", Expr::SUBTRACT}};
constexpr Operator kProducts[] = {
    {"*", Expr::MULTIPLY}, {"//", Expr::FLOOR_DIVIDE}, {"/", Expr::DIVIDE}, {"%", Expr::MODULO}};
constexpr Operator kSigns[] = {{"+", Expr::PLUS}, {"-", Expr::NEGATE}, {"~", Expr::INVERT}};
constexpr Operator kConjunctions[] = {{"and", Expr::AND}};
constexpr Operator kDisjunctions[] = {{"or", Expr::OR}};
constexpr std::string_view kKeywords[] = {"and", "or", "not", "if", "else", "for", "in", "lambda"};

template <class... Operands>
Expr Node(Expr::Op op, Operands... operands) {
  Expr node;
  node.set_op(op);
  ((*node.add_operands() = std::move(operands)), ...);
  return node;
}

Expr SetOf(Expr list) {
  Expr call = Node(Expr::CALL, std::move(list));
  call.set_name("set");
  return call;
}

bool IsSet(const Expr& expr) {
  return expr.op() == Expr::CALL && expr.name() == "set" && expr.operands_size() == 1;
}

// A set becomes a sorted list. Python orders sets by inclusion, which no list can stand for.
Expr Compared(Expr::Op op, Expr left, const Expr& right) {
  if (op == Expr::IN || op == Expr::NOT_IN) {
    const bool is_listed = IsSet(right) && right.operands(0).op() == Expr::LIST;
    return Node(op, std::move(left), is_listed ? right.operands(0) : right);
  }
  if (op != Expr::EQUAL && op != Expr::NOT_EQUAL && (IsSet(left) || IsSet(right))) {
    throw InvalidInput("sets cannot be ordered; for a subset, write all(x in b for x in a)");
  }
  return Node(op, std::move(left), right);
}

// That of an integer literal which starts with `text`.
int BaseOf(std::string_view text) {
  const std::string prefix = Lower(text.substr(0, 2));
  return prefix == "0x" ? 16 : prefix == "0o" ? 8 : prefix == "0b" ? 2 : 10;
}

void RenameVariable(Expr& expr, const std::string& from, const std::string& to) {
  if (expr.op() == Expr::NAME && expr.name() == from) expr.set_name(to);
  for (Expr& operand : *expr.mutable_operands()) RenameVariable(operand, from, to);
}

// `a + b + c` looks flat, but its tree has a level for each operator. So a tree may be taller than
// its text nests, and still be safe to walk by recursion. One that is to travel in a message, which
// Protobuf reads to 100 levels, must also pass CheckExpressionSize.
constexpr int kMaxParsedHeight = 256;

int CountNodes(const Expr& expr, int max_height, int level = 1) {
  if (level > max_height) {
    throw InvalidInput("the expression nests over {} levels, counting each operator of a chain",
                       max_height);
  }
  int nodes = 1;
  for (const Expr& operand : expr.operands()) nodes += CountNodes(operand, max_height, level + 1);
  if (nodes > kMaxExpressionNodes) throw InvalidInput("the expression is too large");
  return nodes;
}

// Recursive descent, with one method for each rule of the grammar.
class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  Expr ParseAll() {
    Expr expr = Conditional();
    if (!Rest().empty()) throw Unexpected("an operator");
    return expr;
  }

 private:
  using Rule = Expr (Parser::*)();

  Expr Conditional() {
    Expr value = Or();
    if (!Accept("if")) return value;
    Expr condition = Or();
    Expect("else");
    return Node(Expr::IF, std::move(condition), std::move(value), Nested(&Parser::Conditional));
  }

  Expr Or() { return LeftAssociative(kDisjunctions, &Parser::And); }
  Expr And() { return LeftAssociative(kConjunctions, &Parser::Not); }
  Expr Not() { return Accept("not") ? Node(Expr::NOT, Nested(&Parser::Not)) : Comparison(); }

  // `a < b < c` becomes `a < b and b < c`, which is the same since nothing has side effects.
  Expr Comparison() {
    Expr left = BitOr();
    std::optional<Expr> chain;
    while (const auto op = AcceptAny(kComparisons)) {
      if (op == Expr::NOT_IN) Expect("in");
      Expr right = BitOr();
      Expr link = Compared(*op, std::move(left), right);
      chain = chain ? Node(Expr::AND, std::move(*chain), std::move(link)) : std::move(link);
      CountNodes(*chain, kMaxParsedHeight);
      left = std::move(right);
    }
    return chain ? std::move(*chain) : std::move(left);
  }

  Expr BitOr() { return LeftAssociative(kBitOrs, &Parser::BitXor); }
  Expr BitXor() { return LeftAssociative(kBitXors, &Parser::BitAnd); }
  Expr BitAnd() { return LeftAssociative(kBitAnds, &Parser::Shift); }
  Expr Shift() { return LeftAssociative(kShifts, &Parser::Sum); }
  Expr Sum() { return LeftAssociative(kSums, &Parser::Term); }
  Expr Term() { return LeftAssociative(kProducts, &Parser::Factor); }

  Expr Factor() {
    if (const auto sign = AcceptAny(kSigns)) return Node(*sign, Nested(&Parser::Factor));
    Expr base = Atom();
    while (Accept("[")) {
      base = Node(Expr::INDEX, std::move(base), Nested(&Parser::Conditional));
      Expect("]");
    }
    return Accept("**") ? Node(Expr::POWER, std::move(base), Nested(&Parser::Factor)) : base;
  }

  Expr Atom() {
    if (Accept("[")) return Items("]").list;
    if (Accept("{")) return SetOf(Items("}").list);
    if (Accept("(")) {
      auto [list, bare] = Items(")");
      return bare ? list.operands(0) : list;
    }
    if (Accept("True")) return Constant(Value(true));
    if (Accept("False")) return Constant(Value(false));
    const char first = Rest().empty() ? '\0' : Rest()[0];
    if (first == '\'' || first == '"') return StringLiteral();
    if (first == '.' || std::isdigit(static_cast<unsigned char>(first))) return NumberLiteral();

    const std::string name = Name();
    Expr node = Node(Expr::NAME);
    if (Accept("(")) {
      node = Items(")").list;
      if (node.op() == Expr::FOR) node = Node(Expr::LIST, std::move(node));
      node.set_op(Expr::CALL);
    }
    node.set_name(name);
    return node;
  }

  struct Enclosed {
    Expr list;  // a LIST, or a FOR
    bool bare;  // one item and no comma
  };

  Enclosed Items(std::string_view closer) {
    Enclosed items{Node(Expr::LIST), false};
    while (!Accept(closer)) {
      *items.list.add_operands() = Nested(&Parser::Conditional);
      const bool alone = items.list.operands_size() == 1;
      if (Accept(",")) continue;
      if (alone && Peek("for")) {
        items.list = Clauses(std::move(items.list), 0);
      } else {
        items.bare = alone;
      }
      Expect(closer);
      break;
    }
    return items;
  }

  // `[e for x in xs if c]` becomes FOR x (xs, IF (c, [e], [])).
  Expr Clauses(Expr element, int depth) {
    if (depth > kMaxExpressionDepth) throw InvalidInput("the comprehension has too many clauses");
    if (Accept("if")) {
      Expr condition = Nested(&Parser::Or);
      return Node(Expr::IF, std::move(condition), Clauses(std::move(element), depth + 1),
                  Node(Expr::LIST));
    }
    if (!Accept("for")) return element;
    const std::string variable = Name();
    Expect("in");
    Expr source = Nested(&Parser::Or);
    Expr loop = Node(Expr::FOR, std::move(source), Clauses(std::move(element), depth + 1));
    loop.set_name(variable + "#");
    RenameVariable(*loop.mutable_operands(1), variable, loop.name());
    return loop;
  }

  Expr StringLiteral() {
    const std::string_view rest = Rest();
    const size_t end = rest.find(rest[0], 1);
    if (end == std::string_view::npos || rest.find('\\') < end) {
      throw Unexpected("a closed string without escapes");
    }
    position_ += end + 1;
    return Constant(Value(std::string(rest.substr(1, end - 1))));
  }

  Expr NumberLiteral() {
    const std::string_view rest = Rest();
    const int base = BaseOf(rest);
    const bool decimal = base == 10;
    size_t length = 1;
    for (; length < rest.size(); ++length) {
      const char c = rest[length];
      const bool exponent_sign =
          decimal && (c == '+' || c == '-') && (rest[length - 1] | 32) == 'e';
      if (!IsWordCharacter(c) && c != '.' && !exponent_sign) break;
    }
    std::string digits(rest.substr(0, length).substr(decimal ? 0 : 2));
    std::erase(digits, '_');
    const char *first = digits.data(), *last = first + digits.size();
    const bool is_float = decimal && digits.find_first_of(".eE") != std::string::npos;
    int64_t integer = 0;
    double real = 0;
    const auto [end, error] =
        is_float ? std::from_chars(first, last, real) : std::from_chars(first, last, integer, base);
    if (error == std::errc::result_out_of_range) {
      throw InvalidInput("overflow: {} is out of range", rest.substr(0, length));
    }
    const bool octal_looking = decimal && integer != 0 && digits[0] == '0';
    if (error != std::errc() || end != last || octal_looking) throw Unexpected("a number");
    position_ += length;
    return Constant(is_float ? Value(real) : Value(integer));
  }

  // Dots are part of a name, as in `device.units`.
  std::string Name() {
    const std::string_view rest = Rest();
    size_t length = 0;
    while (length < rest.size() && (IsWordCharacter(rest[length]) || rest[length] == '.')) ++length;
    const std::string_view name = rest.substr(0, length);
    if (!IsIdentifier(name.substr(0, name.find('.'))) || std::ranges::count(kKeywords, name) > 0) {
      throw Unexpected("a value");
    }
    position_ += length;
    return std::string(name);
  }

  Expr LeftAssociative(std::span<const Operator> operators, Rule operand) {
    Expr left = (this->*operand)();
    while (const auto op = AcceptAny(operators)) {
      left = Node(*op, std::move(left), (this->*operand)());
    }
    return left;
  }

  Expr Nested(Rule rule) {
    if (++depth_ > kMaxExpressionDepth) {
      throw InvalidInput("the expression nests over {} levels", kMaxExpressionDepth);
    }
    Expr expr = (this->*rule)();
    --depth_;
    return expr;
  }

  std::string_view Rest() {
    position_ = std::min(text_.find_first_not_of(" \t\r\n", position_), text_.size());
    return text_.substr(position_);
  }

  bool Peek(std::string_view token) {
    const std::string_view rest = Rest();
    if (!rest.starts_with(token) || rest.starts_with("&&") || rest.starts_with("||")) return false;
    const bool continues = rest.size() > token.size() && IsWordCharacter(rest[token.size()]);
    return !(IsWordCharacter(token[0]) && continues);
  }

  bool Accept(std::string_view token) {
    if (!Peek(token)) return false;
    position_ += token.size();
    return true;
  }

  std::optional<Expr::Op> AcceptAny(std::span<const Operator> operators) {
    for (const Operator& candidate : operators) {
      if (Accept(candidate.token)) return candidate.op;
    }
    return std::nullopt;
  }

  void Expect(std::string_view token) {
    if (!Accept(token)) throw Unexpected(fmt::format("'{}'", token));
  }

  Error Unexpected(std::string_view wanted) {
    const std::string_view rest = Rest();
    if (rest.empty()) return InvalidInput("expected {} at the end", wanted);
    const char* hint = rest.starts_with("&&")   ? " (write 'and')"
                       : rest.starts_with("||") ? " (write 'or')"
                                                : "";
    return InvalidInput("expected {} at column {}, found '{}'{}", wanted, position_ + 1,
                        Printable(rest, 12), hint);
  }

  std::string_view text_;
  size_t position_ = 0;
  int depth_ = 0;
};

}  // namespace

Expr ParseExpression(std::string_view text) {
  if (text.size() > kMaxExpressionLength) {
    throw InvalidInput("the expression has over {} characters", kMaxExpressionLength);
  }
  Expr expr = Parser(text).ParseAll();
  CountNodes(expr, kMaxParsedHeight);
  return expr;
}

void CheckExpressionSize(const Expr& expr) { CountNodes(expr, kMaxExpressionDepth); }

}  // namespace warptune
