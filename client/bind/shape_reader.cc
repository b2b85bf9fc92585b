#include "client/bind/shape_reader.h"

#include <algorithm>
#include <set>

#include "client/bind/leading_axes.h"
#include "client/convert.h"
#include "expr/substitution.h"

namespace warptune::client {
namespace {

class ShapeReader {
 public:
  ShapeReader(const v1::Signature& signature, const std::vector<Operand>& operands, Scope& scope)
      : signature_(signature), operands_(operands), scope_(scope) {}

  std::map<std::string, Extent> Run() && {
    ReadNamedAxes(false);
    ReadNamedAxes(true);
    for (const auto& [name, extent] : extents_) {
      if (scope_.Find(name) == nullptr) scope_.Set(name, Value(extent.size));
    }
    SolveOtherAxes();
    for (const auto& [name, size] : signature_.shape_defaults()) {
      if (scope_.Find(name) == nullptr) scope_.Set(name, Value(int64_t{size}));
    }
    SolveOtherAxes();
    for (const std::string& name : signature_.shape()) {
      if (scope_.Find(name) != nullptr) continue;
      throw InvalidInput("the tensors do not tell {}'s dimension {}; give it as the shape",
                         signature_.name(), name);
    }
    return std::move(extents_);
  }

 private:
  // Axes that may be broadcast have their say last. Sizes are checked later, with the layouts.
  void ReadNamedAxes(bool broadcast) {
    for (const Operand& operand : operands_) {
      for (int axis = 0; axis < operand.spec->dims_size(); ++axis) {
        const Extent& extent = operand.extents[axis];
        const std::string* name = BareName(operand.spec->dims(axis));
        if (name == nullptr || broadcast != (extent.size == 1 && operand.CanBroadcast(axis)))
          continue;
        Extent& known = extents_.try_emplace(*name, extent).first->second;
        if (known.size != extent.size) continue;
        // An output may be given as the template has it, with no axis unfolded.
        const bool is_output = operand.spec->kind() == v1::Argument::OUT;
        const bool folded = is_output && std::min(known.factors.size(), extent.factors.size()) == 1;
        if (!folded && !SameFactors(known, extent)) {
          throw InvalidInput(
              "'{}' is {}, which splits {} in another way than the other tensors do; give them the "
              "same leading axes",
              operand.spec->name(), FormatDims(operand.tensor.dims), *name);
        }
        if (!is_output && extent.factors.size() > known.factors.size()) known = extent;
      }
    }
  }

  // An axis such as "N + 2" or "HEADS * GROUP" tells a dimension if that is all it lacks.
  void SolveOtherAxes() {
    for (bool progress = true; std::exchange(progress, false);) {
      for (const Operand& operand : operands_) {
        for (int axis = 0; axis < operand.spec->dims_size(); ++axis) {
          progress |= Solve(operand.spec->dims(axis), operand.extents[axis].size);
        }
      }
    }
  }

  bool Solve(const v1::Expr& expr, int64_t size) {
    std::set<std::string> names = FreeNames(expr);
    std::erase_if(names, [&](const std::string& name) { return scope_.Find(name) != nullptr; });
    if (names.size() != 1 || std::ranges::count(signature_.shape(), *names.begin()) == 0)
      return false;
    const auto at = [&](int64_t value) -> int64_t {
      Scope trial(&scope_);
      trial.Set(*names.begin(), Value(value));
      try {
        return Evaluate(expr, trial).AsInteger();
      } catch (const warptune::Error&) {
        return INT64_MAX;  // overflow
      }
    };
    int64_t low = 1, high = int64_t{1} << 40;
    while (low < high) {
      const int64_t middle = (low + high) / 2;
      at(middle) < size ? low = middle + 1 : high = middle;
    }
    if (at(low) != size || at(low + 1) == size) return false;
    scope_.Set(*names.begin(), Value(low));
    return true;
  }

  const v1::Signature& signature_;
  const std::vector<Operand>& operands_;
  Scope& scope_;
  std::map<std::string, Extent> extents_;
};

}  // namespace

bool Operand::CanBroadcast(int axis) const {
  return spec->kind() == v1::Argument::IN && axis < spec->strides_size() &&
         BareName(spec->strides(axis)) != nullptr;
}

const std::string* BareName(const v1::Expr& expr) {
  return expr.op() == v1::Expr::NAME ? &expr.name() : nullptr;
}

std::map<std::string, Extent> ReadShape(const v1::Signature& signature, const Overload& overload,
                                        std::vector<Operand>& operands, Scope& scope) {
  FoldLeadingAxes(overload, operands);
  std::map<std::string, Extent> extents = ShapeReader(signature, operands, scope).Run();
  PlaceUnitAxes(overload, operands, extents);
  return extents;
}

}  // namespace warptune::client
