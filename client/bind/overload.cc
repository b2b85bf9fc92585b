#include "client/bind/overload.h"

#include "base/text.h"
#include "client/convert.h"
#include "expr/expression.h"

namespace warptune::client {
namespace {

struct Objection {
  int agreed = 0;  // tensors of the right dtype
  std::string text;
};

Objection Compare(const v1::Signature& signature, const Overload& overload, Arguments arguments) {
  Objection objection;
  const auto object = [&](const std::string& text) {
    if (objection.text.empty()) objection.text = text;
  };
  for (size_t index = 0; index < static_cast<size_t>(signature.parameters_size()); ++index) {
    const v1::Argument& spec = overload.arguments().at(signature.parameters(index).argument());
    const Argument argument = index < arguments.size() ? arguments[index] : Argument();
    const bool is_scalar = spec.kind() == v1::Argument::SCALAR;
    if (argument.kind() == Argument::Kind::kNone) {
      if (spec.absent() || spec.kind() == v1::Argument::OUT || spec.has_value()) continue;
      object(fmt::format("'{}' is missing", spec.name()));
    } else if (spec.absent()) {
      object(fmt::format("'{}' is not used with this dtype and these options", spec.name()));
    } else if (is_scalar == (argument.kind() == Argument::Kind::kTensor)) {
      object(fmt::format("'{}' must be a {}", spec.name(), is_scalar ? "number" : "tensor"));
    } else if (!is_scalar && Name(argument.tensor().dtype) != spec.dtype()) {
      object(fmt::format("'{}' is {}, and must be {} to go with the rest", spec.name(),
                         Name(argument.tensor().dtype), spec.dtype()));
    } else if (!is_scalar) {
      ++objection.agreed;
    }
  }
  return objection;
}

std::vector<v1::Expr> StridesOf(const v1::Argument& tensor) {
  if (tensor.strides_size() > 0) return {tensor.strides().begin(), tensor.strides().end()};
  std::vector<v1::Expr> strides(tensor.dims_size(), warptune::Constant(Value(int64_t{1})));
  for (int axis = tensor.dims_size() - 1; axis > 0; --axis) {
    v1::Expr& outer = strides[axis - 1] = {};
    outer.set_op(v1::Expr::MULTIPLY);
    *outer.add_operands() = strides[axis];
    *outer.add_operands() = tensor.dims(axis);
  }
  return strides;
}

}  // namespace

int ChooseOverload(const v1::Signature& signature, const std::string& dtype, Arguments arguments) {
  std::optional<Objection> closest;
  std::vector<std::string> dtypes;
  for (int index = 0; index < signature.forms_size(); ++index) {
    const Overload& overload = signature.forms(index);
    dtypes.push_back(overload.dtype());
    if (!dtype.empty() && GetDType(dtype).name != overload.dtype()) continue;
    const Objection objection = Compare(signature, overload, arguments);
    if (objection.text.empty()) return index;
    if (!closest || objection.agreed > closest->agreed) closest = objection;
  }
  if (!closest) throw InvalidInput("{} takes {}, not {}", signature.name(), Join(dtypes), dtype);
  for (const Argument& argument : arguments) {
    if (closest->agreed > 0 || !dtype.empty() || argument.kind() != Argument::Kind::kTensor)
      continue;
    const std::string_view given = Name(argument.tensor().dtype);
    if (std::ranges::count(dtypes, given) > 0) break;
    throw InvalidInput("{} takes {}, not {}", signature.name(), Join(dtypes), given);
  }
  throw InvalidInput("{}: {}", signature.name(), closest->text);
}

Overload Reordered(const Overload& overload, const Overload& spelled) {
  Overload result = overload;
  for (int index = 0; index < overload.arguments_size(); ++index) {
    const v1::Argument& tensor = overload.arguments(index);
    const std::vector<v1::Expr> strides = StridesOf(tensor);
    std::vector<std::string> axes;
    for (const v1::Expr& size : tensor.dims()) axes.push_back(size.SerializeAsString());

    v1::Argument& reordered = *result.mutable_arguments(index);
    *reordered.mutable_dims() = spelled.arguments().at(index).dims();
    reordered.clear_strides();
    for (const v1::Expr& size : reordered.dims()) {
      const auto axis = std::ranges::find(axes, size.SerializeAsString());
      if (axis == axes.end()) throw InvalidInput("'{}' has other axes", tensor.name());
      *reordered.add_strides() = strides[axis - axes.begin()];
      axis->assign("taken");
    }
  }
  return result;
}

}  // namespace warptune::client
