#pragma once

#include <algorithm>
#include <functional>

#include "runtime/layout.h"

namespace warptune {

// Consecutive elements of a buffer, in row-major order. Its parts are the same on every host.
struct BufferPart {
  static constexpr int64_t kElements = 1 << 20;

  const BufferLayout& layout;
  int64_t first, last;

  // Calls `visit(offset)` with each element's byte offset.
  template <class Visit>
  void ForEachElement(const Visit& visit) const {
    const int64_t length = layout.dims.empty() ? 1 : layout.dims.back();
    const int64_t step = layout.dims.empty() ? 0 : layout.strides.back() * layout.dtype->bytes;
    for (int64_t position = first; position < last;) {
      const int64_t end = std::min(last, (position / length + 1) * length);
      for (int64_t offset = OffsetOf(position); position < end; ++position, offset += step) {
        visit(offset);
      }
    }
  }

  int64_t OffsetOf(int64_t position) const;
};

int64_t CountElements(const BufferLayout& layout);

// Calls `work` with each part, on all cores unless elements share memory, and rethrows its errors.
void ForEachPart(const BufferLayout& layout, const std::function<void(const BufferPart&)>& work);

}  // namespace warptune
