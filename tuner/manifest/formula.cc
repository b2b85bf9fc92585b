#include "tuner/manifest/formula.h"

#include <algorithm>
#include <functional>

#include "base/text.h"
#include "expr/parser.h"

namespace warptune {
namespace {

// A term takes about as much memory as 64 characters.
size_t CountTerms(const v1::Value& value) {
  size_t terms = value.string_value().size() / 64;
  for (const v1::Value& item : value.list_value().values()) terms += 1 + CountTerms(item);
  return terms;
}

size_t CountTerms(const v1::Expr& expr) {
  size_t terms = 1 + expr.name().size() / 64 + CountTerms(expr.value());
  for (const v1::Expr& operand : expr.operands()) terms += CountTerms(operand);
  return terms;
}

// Evaluates the formula and converts the value. An error lists the values that led to it.
template <class Convert>
auto EvaluateAs(const Formula& formula, const Scope& scope, const Convert& convert) {
  try {
    return std::invoke(convert, Evaluate(formula.tree, scope));
  } catch (const Error& error) {
    std::vector<std::string> values;
    for (const std::string& name : FreeNames(formula.tree)) {
      if (const Value* value = scope.Find(name)) values.push_back(name + "=" + value->Repr());
    }
    throw formula.where.Complain(fmt::format("{} in \"{}\"{}{}", error.what(), formula.text,
                                             values.empty() ? "" : " with ", Join(values)));
  }
}

}  // namespace

Error Location::Complain(const std::string& message) const {
  const std::string place = line > 0 ? fmt::format("{}:{}", file, line) : file;
  return InvalidInput("{}: {}{}{}", place, field, field.empty() ? "" : ": ", message);
}

void Location::Limit(size_t count, size_t most, std::string_view things) const {
  if (count > most) throw Complain(fmt::format("there are over {} {}", most, things));
}

Value Formula::Evaluate(const Scope& scope) const {
  return EvaluateAs(*this, scope, [](Value value) { return value; });
}

int64_t Formula::EvaluateInteger(const Scope& scope) const {
  return EvaluateAs(*this, scope, &Value::AsInteger);
}

double Formula::EvaluateFloat(const Scope& scope) const {
  return EvaluateAs(*this, scope, &Value::AsFloat);
}

void Vocabulary::Declare(const std::string& name) { Define(name, NameExpr(name)); }

void Vocabulary::Define(const std::string& name, v1::Expr meaning) {
  if (!IsIdentifier(name)) throw InvalidInput("'{}' is not a valid name", name);
  if (meanings_.contains(name)) throw InvalidInput("the name '{}' is already taken", name);
  if (meanings_.size() >= kMaxNames) throw InvalidInput("there are over {} names", kMaxNames);
  Charge(meaning);
  meanings_[name] = std::make_shared<const v1::Expr>(std::move(meaning));
}

void Vocabulary::DeclareBuiltin(const std::string& name) {
  meanings_[name] = std::make_shared<const v1::Expr>(NameExpr(name));
}

// A derived name is copied to wherever it is used, so a short file could fill any memory.
void Vocabulary::Charge(const v1::Expr& expr) const {
  constexpr size_t kMaxTerms = 2'000'000;
  *terms_ += CountTerms(expr);
  if (*terms_ > kMaxTerms) {
    throw InvalidInput("with derived names written out, the expressions have over {} terms",
                       kMaxTerms);
  }
}

Formula Vocabulary::Parse(const std::string& text, const Location& where) const {
  return where.Blame([&] {
    v1::Expr tree = ParseExpression(text);
    Charge(tree);
    Expand(tree);
    CheckExpressionSize(tree);
    return Formula{std::move(tree), text, where};
  });
}

void Vocabulary::Expand(v1::Expr& expr) const {
  const std::string& name = expr.name();
  if (expr.op() == v1::Expr::CALL && std::ranges::count(FunctionNames(), name) == 0) {
    throw InvalidInput("unknown function '{}'; {}", name, Suggest(name, FunctionNames()));
  }
  if (expr.op() != v1::Expr::NAME || IsLoopVariable(name)) {
    for (v1::Expr& operand : *expr.mutable_operands()) Expand(operand);
    return;
  }
  if (const auto found = meanings_.find(name); found != meanings_.end()) {
    Charge(*found->second);
    expr = *found->second;
    return;
  }
  std::vector<std::string> known = {"True", "False"};
  for (const auto& entry : meanings_) known.push_back(entry.first);
  throw InvalidInput("unknown name '{}'; {}", name, Suggest(name, known));
}

}  // namespace warptune
