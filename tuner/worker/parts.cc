#include "tuner/worker/parts.h"

#include <atomic>
#include <future>
#include <numeric>

#include "runtime/cpu/info.h"

namespace warptune {

int64_t BufferPart::OffsetOf(int64_t position) const {
  int64_t offset = 0;
  for (size_t axis = layout.dims.size(); axis-- > 0; position /= layout.dims[axis]) {
    offset += position % layout.dims[axis] * layout.strides[axis];
  }
  return offset * layout.dtype->bytes;
}

int64_t CountElements(const BufferLayout& layout) {
  return std::reduce(layout.dims.begin(), layout.dims.end(), int64_t{1}, std::multiplies());
}

void ForEachPart(const BufferLayout& layout, const std::function<void(const BufferPart&)>& work) {
  const int64_t elements = CountElements(layout);
  std::atomic<int64_t> next = 0;
  const auto take_parts = [&] {
    for (int64_t first = 0; (first = next.fetch_add(BufferPart::kElements)) < elements;) {
      work({layout, first, std::min(first + BufferPart::kElements, elements)});
    }
  };
  const bool alone =
      elements <= BufferPart::kElements || elements > layout.bytes / layout.dtype->bytes;
  std::vector<std::future<void>> others(alone ? 0 : UsableCores() - 1);
  for (auto& other : others) other = std::async(std::launch::async, take_parts);
  take_parts();
  for (auto& other : others) other.get();
}

}  // namespace warptune
