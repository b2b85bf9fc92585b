#include "client/bind/leading_axes.h"

#include <algorithm>
#include <set>

#include "client/convert.h"

namespace warptune::client {
namespace {

bool IsUnit(const Extent::Factor& factor) { return factor.size == 1; }

bool SameDim(const v1::Expr& a, const v1::Expr& b) {
  return a.SerializeAsString() == b.SerializeAsString();
}

bool IsResult(const v1::Argument& spec) {
  return !spec.absent() && (spec.kind() == v1::Argument::OUT || spec.kind() == v1::Argument::INOUT);
}

bool IsGivenOutput(const Operand& operand) { return operand.spec->kind() == v1::Argument::OUT; }

// Whether the input's dims are the output's last, or 1, as a bias's and a residual's are.
bool IsEndOf(const v1::Argument& output, const v1::Argument& input) {
  const int offset = output.dims_size() - input.dims_size();
  if (offset < 0 || input.dims().empty()) return false;
  for (int axis = 0; axis < input.dims_size(); ++axis) {
    const v1::Expr& dim = input.dims(axis);
    const bool is_one = dim.op() == v1::Expr::CONSTANT && Value(dim.value()).AsInteger() == 1;
    if (!is_one && !SameDim(dim, output.dims(offset + axis))) return false;
  }
  return true;
}

// The dimension of this axis, if the tensor leaves it out and cannot repeat along it.
const std::string* OmittedAt(const Operand& operand, int axis) {
  const int missing = operand.spec->dims_size() - static_cast<int>(operand.tensor.dims.size());
  return axis < missing && !operand.CanBroadcast(axis) ? BareName(operand.spec->dims(axis))
                                                       : nullptr;
}

// The caller's axes from `first` to `last`, as one.
Extent Fold(const Operand& operand, int first, int last) {
  const Tensor& tensor = operand.tensor;
  const bool empty = std::ranges::count(tensor.dims, 0) > 0;
  Extent extent;
  for (int axis = last; axis >= std::max(first, 0); --axis) {
    const int64_t size = tensor.dims[axis];
    if (extent.size == 1) extent.stride = tensor.strides[axis];
    if (size > 1 && !empty && tensor.strides[axis] != __int128_t{extent.stride} * extent.size) {
      throw BadLayout(operand.parameter,
                      "the first {} axes of '{}' count as one, which its strides {} do not allow",
                      last + 1, operand.spec->name(), FormatDims(tensor.strides));
    }
    extent.size *= size;
    extent.factors.insert(extent.factors.begin(), {size, {operand.parameter, axis}});
  }
  return extent;
}

// The template's axis that takes the tensor's leading ones. That is the first, except that beside
// one matrix, a batch of matrices is one with more rows. Other axes may not be so alike.
int FoldingAxis(const Overload& overload, const Operand& operand,
                const std::set<std::string>& omitted) {
  const v1::Argument& spec = *operand.spec;
  const Dims& dims = operand.tensor.dims;
  const int rows = spec.dims_size() - 2;
  const auto is_omitted = [&](const v1::Expr& dim) {
    return BareName(dim) != nullptr && omitted.contains(dim.name());
  };
  // Unless the rows follow the batch in the outputs too, it would come out in another place.
  const auto has_other_rows = [&](const v1::Argument& output) {
    return IsResult(output) && output.dims_size() > rows && SameDim(output.dims(0), spec.dims(0)) &&
           !SameDim(output.dims(rows), spec.dims(rows));
  };
  if (rows < 1 || dims.size() < 3) return 0;
  const bool more_rows =
      std::any_of(dims.begin(), dims.end() - 2, [](int64_t size) { return size != 1; }) &&
      std::ranges::find_if_not(spec.dims(), is_omitted) - spec.dims().begin() == rows &&
      std::ranges::none_of(overload.arguments(), has_other_rows);
  return more_rows ? rows : 0;
}

void FindExtents(Operand& operand, int first) {
  const int axes = operand.spec->dims_size(), rank = static_cast<int>(operand.tensor.dims.size());
  if (axes == 0 && Fold(operand, 0, rank - 1).size != 1) {
    throw InvalidInput("'{}' must have one element, not {}", operand.spec->name(),
                       FormatDims(operand.tensor.dims));
  }
  operand.extents.resize(axes);
  for (int axis = first; axis < axes; ++axis) {
    const int own = axis + rank - axes;
    operand.extents[axis] = Fold(operand, axis == first ? 0 : own, own);
  }
}

bool HasAxisFor(const Operand& operand, const v1::Expr& dim) {
  for (int axis = 0; axis < operand.spec->dims_size(); ++axis) {
    if (SameDim(operand.spec->dims(axis), dim) && !operand.extents[axis].factors.empty())
      return true;
  }
  return false;
}

// A vector in a matrix's place takes an axis out of the result, where broadcasting would put one
// in. So it is clear what is meant only if no other input has that axis.
void CheckOmissions(const Overload& overload, const std::vector<Operand>& operands) {
  for (const Operand& operand : operands) {
    const auto ends = [&](const v1::Argument& output) {
      return IsResult(output) && IsEndOf(output, *operand.spec);
    };
    if (std::ranges::any_of(overload.arguments(), ends)) continue;
    for (int axis = 1; axis < operand.spec->dims_size(); ++axis) {
      const std::string* name = OmittedAt(operand, axis);
      for (const Operand& other : operands) {
        if (name == nullptr || IsGivenOutput(other)) continue;
        if (!HasAxisFor(other, operand.spec->dims(axis))) continue;
        throw InvalidInput("'{}' is {}, and needs an axis for {}, as '{}' has one",
                           operand.spec->name(), FormatDims(operand.tensor.dims), *name,
                           other.spec->name());
      }
    }
  }
}

// Adds axes of size 1 in front, until the output has `wanted` axes for its first `dims` dims.
void Pad(const v1::Argument& output, int dims, size_t wanted,
         std::map<std::string, Extent>& extents) {
  const auto factors_at = [&](int axis) -> std::vector<Extent::Factor>* {
    const std::string* name = BareName(output.dims(axis));
    return name != nullptr && extents.contains(*name) ? &extents.at(*name).factors : nullptr;
  };
  size_t axes = 0;
  for (int axis = 0; axis < dims; ++axis) {
    axes += factors_at(axis) == nullptr ? 1 : factors_at(axis)->size();
  }
  for (int axis = dims - 1; axis >= 0 && axes < wanted; --axis) {
    std::vector<Extent::Factor>* factors = factors_at(axis);
    if (factors == nullptr || (axis > 0 && !factors->empty())) continue;
    const size_t added = axis == 0 ? wanted - axes : 1;
    factors->insert(factors->begin(), added, {1, {}});
    axes += added;
  }
}

void PadLike(const Operand& input, const v1::Argument& output,
             std::map<std::string, Extent>& extents) {
  const int dims = output.dims_size();
  if (IsEndOf(output, *input.spec)) {
    Pad(output, dims, input.tensor.dims.size(), extents);
  } else if (dims > 2 && input.spec->dims_size() == dims &&
             SameDim(input.spec->dims(0), output.dims(0))) {
    // Both are batches of matrices, so all but their last two axes line up.
    size_t batch_axes = 0;
    for (int axis = 0; axis < dims - 2; ++axis) batch_axes += input.extents[axis].factors.size();
    Pad(output, dims - 2, batch_axes, extents);
  }
}

}  // namespace

void FoldLeadingAxes(const Overload& overload, std::vector<Operand>& operands) {
  std::set<std::string> omitted;
  for (const Operand& operand : operands) {
    for (int axis = 0; axis < operand.spec->dims_size(); ++axis) {
      if (const std::string* name = OmittedAt(operand, axis)) omitted.insert(*name);
    }
  }
  for (Operand& operand : operands) FindExtents(operand, FoldingAxis(overload, operand, omitted));
  CheckOmissions(overload, operands);
}

bool SameFactors(const Extent& a, const Extent& b) {
  return std::ranges::equal(std::ranges::find_if_not(a.factors, IsUnit), a.factors.end(),
                            std::ranges::find_if_not(b.factors, IsUnit), b.factors.end(), {},
                            &Extent::Factor::size, &Extent::Factor::size);
}

void PlaceUnitAxes(const Overload& overload, const std::vector<Operand>& operands,
                   std::map<std::string, Extent>& extents) {
  // A bias of [1, N] does not split the N that is one axis of a matrix.
  for (const Operand& operand : operands) {
    for (int axis = 1; axis < operand.spec->dims_size(); ++axis) {
      const std::string* name = BareName(operand.spec->dims(axis));
      const Extent& own = operand.extents[axis];
      if (name == nullptr || own.factors.size() != 1) continue;
      Extent& known = extents.at(*name);
      if (known.size == own.size && known.factors.size() > 1) known = own;
    }
  }
  for (const v1::Argument& output : overload.arguments()) {
    for (const Operand& operand : operands) {
      if (IsResult(output) && !IsGivenOutput(operand)) PadLike(operand, output, extents);
    }
  }
}

}  // namespace warptune::client
