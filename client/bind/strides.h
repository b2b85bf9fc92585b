#pragma once

#include "runtime/layout.h"
#include "warptune/tensor.h"

namespace warptune::client {

bool HasNoElements(const Dims& dims);

// Row-major strides whose innermost is `stride`. Throws InvalidInput for impossible sizes.
Dims DenseStrides(const Dims& dims, int64_t stride = 1);

// Dense strides in which the leading axes are ordered as `model` has them. The rest are innermost.
std::vector<int64_t> DenseStridesLike(const std::vector<int64_t>& dims,
                                      const std::vector<int64_t>& model);

// The tensor's strides must be set.
bool IsDense(const Tensor& tensor);

// Whether each stride, in order of size, steps over all that the smaller ones reach.
bool ElementsAreDistinct(const BufferLayout& layout);

}  // namespace warptune::client
