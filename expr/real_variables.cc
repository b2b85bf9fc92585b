#include "expr/real_variables.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "expr/substitution.h"

namespace warptune {
namespace {

void TakeSubscriptsInto(v1::Expr& expr, const std::vector<std::string>& axes, Subscripts& found) {
  std::vector<const v1::Expr*> indices;  // the last first
  const v1::Expr* base = &expr;
  for (; base->op() == v1::Expr::INDEX; base = &base->operands(0)) {
    indices.push_back(&base->operands(1));
  }
  if (indices.empty() || base->op() != v1::Expr::NAME) {
    for (v1::Expr& operand : *expr.mutable_operands()) TakeSubscriptsInto(operand, axes, found);
    return;
  }

  const std::string name = base->name();
  std::vector<std::string> taken;
  auto limit = axes.end();
  for (const v1::Expr* index : indices) {
    if (index->op() == v1::Expr::CONSTANT && Value(index->value()) == Value()) continue;
    const auto axis = std::find(axes.begin(), limit, index->name());
    if (index->op() != v1::Expr::NAME || axis == limit) {
      throw InvalidInput("the subscripts of '{}' must be 0, or some of {} in that order", name,
                         Subscripted("", axes));
    }
    taken.insert(taken.begin(), *axis);
    limit = axis;
  }
  if (const auto& first = found.emplace(name, taken).first->second; first != taken) {
    throw InvalidInput("'{}' is both {} and {}", name, Subscripted(name, first),
                       Subscripted(name, taken));
  }
  expr = NameExpr(name);
}

// Visits names in the order of the text, where a conditional starts with its second operand.
template <class Visit>
void ForEachNameInText(v1::Expr& expr, const Visit& visit) {
  if (expr.op() == v1::Expr::NAME) visit(*expr.mutable_name());
  for (int i = 0; i < expr.operands_size(); ++i) {
    const int operand = expr.op() == v1::Expr::IF && i < 2 ? 1 - i : i;
    ForEachNameInText(*expr.mutable_operands(operand), visit);
  }
}

}  // namespace

Subscripts TakeSubscripts(v1::Expr& tree, const std::vector<std::string>& axes) {
  Subscripts found;
  TakeSubscriptsInto(tree, axes, found);
  return found;
}

std::string Subscripted(const std::string& name, const std::vector<std::string>& axes) {
  return fmt::format("{}[{}]", name, axes.empty() ? "0" : Join(axes, "]["));
}

void AdoptNames(v1::Expr& tree, Subscripts& subscripts, const std::vector<std::string>& variables) {
  const std::set<std::string> names = FreeNames(tree);
  if (names.size() > variables.size()) {
    throw InvalidInput("it names {} tensors, and the limit is {}", names.size(), variables.size());
  }
  std::vector<std::string> free(variables.rbegin(), variables.rend());
  std::erase_if(free, [&](const std::string& variable) { return names.contains(variable); });

  std::map<std::string, std::string> adopted;
  ForEachNameInText(tree, [&](std::string& name) {
    if (!names.contains(name) || std::ranges::count(variables, name) > 0) return;
    if (!adopted.contains(name)) {
      adopted[name] = free.back();
      free.pop_back();
    }
    name = adopted[name];
  });
  for (const auto& [name, variable] : adopted) {
    if (auto entry = subscripts.extract(name)) subscripts[variable] = std::move(entry.mapped());
  }
}

}  // namespace warptune
