#include "tuner/worker/inputs.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace warptune {

void GenerateInput(const internal::Generator& generator, const BufferLayout& layout, Random& random,
                   std::byte* data) {
  const auto fill = [&](const auto& next) {
    layout.ForEachElement([&](int64_t offset) { layout.dtype->Store(next(), data + offset); });
  };
  const double low = generator.low(), high = generator.high();
  if (generator.kind() == internal::Generator::UNIFORM) {
    fill([&] { return low + (high - low) * random.Unit(); });
  } else if (generator.kind() == internal::Generator::FORMULA) {
    Scope scope;
    int64_t index = 0;
    fill([&] {
      scope.Set("i", Value(index++));
      return Evaluate(generator.value(), scope).AsFloat();
    });
  } else if (generator.kind() == internal::Generator::ONE_HOT) {
    const uint64_t width = layout.dims.empty() ? 1 : layout.dims.back();
    uint64_t position = 0, hot = 0;
    fill([&] {
      const uint64_t column = position++ % width;
      if (column == 0) hot = random.Below(width);
      return column == hot ? 1.0 : 0.0;
    });
  } else {
    const double first = std::ceil(low), count = std::floor(high) - first + 1;
    fill([&] { return first + std::floor(count * random.Unit()); });
  }
}

void GenerateGuard(const DType& dtype, Random& random, std::span<std::byte> bytes) {
  // A prime number of elements, so that no stride meets the same value again.
  const size_t period = std::min<size_t>(1021 * dtype.bytes, bytes.size());
  for (size_t at = 0; at < period; at += dtype.bytes) {
    dtype.Store((dtype.is_float() ? 1 : 63) * (1 + random.Unit()), &bytes[at]);
  }
  for (size_t at = period; at < bytes.size(); at += period) {
    std::memcpy(&bytes[at], bytes.data(), std::min(period, bytes.size() - at));
  }
}

}  // namespace warptune
