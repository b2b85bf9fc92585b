#include "client/bind/strides.h"

#include <algorithm>
#include <numeric>

#include "client/convert.h"

namespace warptune::client {

bool HasNoElements(const Dims& dims) { return std::ranges::count(dims, 0) > 0; }

Dims DenseStrides(const Dims& dims, int64_t stride) {
  std::array<int64_t, Dims::kMaxRank> strides{};
  for (size_t axis = dims.size(); axis-- > 0;) {
    strides[axis] = stride;
    if (dims[axis] < 0 ||
        __builtin_mul_overflow(stride, std::max<int64_t>(dims[axis], 1), &stride)) {
      throw InvalidInput("{} are not the sizes of a tensor", FormatDims(dims));
    }
  }
  return Dims(std::span(strides).first(dims.size()));
}

std::vector<int64_t> DenseStridesLike(const std::vector<int64_t>& dims,
                                      const std::vector<int64_t>& model) {
  std::vector<size_t> order(dims.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(std::span(order).first(model.size()), std::greater(),
                           [&](size_t axis) { return model[axis]; });
  Dims sorted;
  for (const size_t axis : order) sorted.push_back(dims[axis]);
  const Dims dense = DenseStrides(sorted);
  std::vector<int64_t> strides(dims.size());
  for (size_t place = 0; place < order.size(); ++place) strides[order[place]] = dense[place];
  return strides;
}

bool IsDense(const Tensor& tensor) {
  const Dims dense = DenseStrides(tensor.dims);
  for (size_t axis = 0; axis < dense.size(); ++axis) {
    if (tensor.dims[axis] > 1 && tensor.strides[axis] != dense[axis]) return false;
  }
  return true;
}

bool ElementsAreDistinct(const BufferLayout& layout) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t axis = 0; axis < layout.dims.size(); ++axis) {
    if (layout.dims[axis] > 1) axes.emplace_back(layout.strides[axis], layout.dims[axis]);
  }
  std::ranges::sort(axes);
  int64_t reach = 0;
  for (const auto& [stride, size] : axes) {
    if (stride <= reach) return false;
    reach += stride * (size - 1);
  }
  return true;
}

}  // namespace warptune::client
