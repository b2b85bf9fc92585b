#include "tuner/worker/inputs.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "tuner/worker/file_part.h"
#include "tuner/worker/parts.h"

namespace warptune {
namespace {

// An element's place, when a buffer is seen as lines: its rows, unless the generator says
// otherwise.
class LineCursor {
 public:
  LineCursor(const internal::Generator& generator, const BufferPart& part)
      : length_(generator.length() > 0     ? generator.length()
                : part.layout.dims.empty() ? 1
                                           : std::max<int64_t>(part.layout.dims.back(), 1)),
        stride_(std::max<int64_t>(generator.stride(), 1)),
        first_line_(part.first / stride_ / length_ * stride_),
        lane_(part.first % stride_),
        position_(part.first / stride_ % length_) {}

  uint64_t length() const { return length_; }
  uint64_t line() const { return first_line_ + lane_; }
  uint64_t position() const { return position_; }

  // To the next element in row-major order.
  void Advance() {
    if (++lane_ < stride_) return;
    lane_ = 0;
    if (++position_ < length_) return;
    position_ = 0;
    first_line_ += stride_;
  }

 private:
  uint64_t length_, stride_;
  uint64_t first_line_, lane_, position_;
};

// Random numbers that depend on nothing but a place, so that two elements can agree on one.
Random RandomAt(uint64_t seed, uint64_t line, uint64_t position) {
  return Random(Random(seed + line).Next() + position);
}

// Each line takes the next `count` turns, and each position has one turn in every `length`. The
// two ends come first, since that is where loops go wrong, and the others are spread evenly.
class SpikePattern {
 public:
  SpikePattern(uint64_t length, uint64_t count)
      : length_(length), count_(std::min(count, (length + 1) / 2)) {
    if (length < 3) return;
    step_ = static_cast<uint64_t>(0.618 * static_cast<double>(length - 2));
    while (std::gcd(step_, length - 2) != 1) ++step_;
  }

  bool Has(uint64_t line, uint64_t position) const {
    uint64_t turn = position + 1 == length_ ? 0 : 1;
    if (position > 0 && position + 1 < length_) {
      turn = 2 + __uint128_t{length_ - 2 - position} * step_ % (length_ - 2);
    }
    return (turn + length_ - line * count_ % length_) % length_ < count_;
  }

 private:
  uint64_t length_, count_, step_ = 0;
};

// The second half of a line is the first, negated. An odd line has one more element.
double CancellingValue(const LineCursor& at, uint64_t seed, uint64_t high) {
  const uint64_t half = at.length() / 2;
  const bool second = at.position() >= half && at.position() < 2 * half;
  Random random = RandomAt(seed, at.line(), at.position() - (second ? half : 0));
  const auto magnitude = static_cast<double>(1 + random.Below(high));
  return (random.Below(2) == 1) == second ? magnitude : -magnitude;
}

// Lines take turns to lose most of their start, everything, their end, and a scattered half.
bool IsMasked(const LineCursor& at, uint64_t seed) {
  const uint64_t length = at.length(), position = at.position();
  switch (at.line() % 4) {
    case 0:
      return position < length / 2 + RandomAt(seed, at.line(), 0).Below((length + 1) / 2);
    case 1:
      return true;
    case 2:
      return position > RandomAt(seed, at.line(), 0).Below(length);
    default:
      return RandomAt(seed, at.line(), position).Below(2) == 1;
  }
}

// Fewer bits are the leading ones of the same draw, so they give nearly the same inputs, scaled.
void GenerateBits(int64_t bits, const BufferPart& part, Random random, std::byte* data) {
  const DType& dtype = *part.layout.dtype;
  part.ForEachElement([&](int64_t offset) {
    const uint64_t draw = random.Next();
    const uint64_t value = dtype.type_class == DType::Class::kSigned
                               ? static_cast<uint64_t>(static_cast<int64_t>(draw) >> (64 - bits))
                               : draw >> (64 - bits);
    std::memcpy(data + offset, &value, dtype.bytes);
  });
}

void GeneratePart(const internal::Generator& generator, const BufferPart& part, Random random,
                  uint64_t seed, std::byte* data) {
  using internal::Generator;
  const bool masked = generator.has_mask();
  LineCursor at(generator, part);
  const auto fill = [&](const auto& next) {
    part.ForEachElement([&](int64_t offset) {
      const double value = next();
      part.layout.dtype->Store(masked && IsMasked(at, ~seed) ? generator.mask() : value,
                               data + offset);
      at.Advance();
    });
  };

  const double low = generator.low(), high = generator.high();
  if (generator.kind() == Generator::UNIFORM) {
    fill([&] { return low + (high - low) * random.Unit(); });
  } else if (generator.kind() == Generator::FORMULA) {
    Scope scope;
    int64_t index = part.first;
    fill([&] {
      scope.Set("i", Value(index++));
      return Evaluate(generator.value(), scope).AsFloat();
    });
  } else if (generator.kind() == Generator::ONE_HOT) {
    fill([&] { return at.position() == RandomAt(seed, at.line(), 0).Below(at.length()) ? 1 : 0; });
  } else if (generator.kind() == Generator::SPIKES) {
    const SpikePattern spikes(at.length(), generator.count());
    fill([&] { return spikes.Has(at.line(), at.position()) ? high : low; });
  } else if (generator.kind() == Generator::BITS) {
    GenerateBits(generator.count(), part, random, data);
  } else if (generator.kind() == Generator::CANCELLING) {
    fill([&] { return CancellingValue(at, seed, static_cast<uint64_t>(std::min(high, 0x1p53))); });
  } else {
    const double first = std::ceil(low), count = std::floor(high) - first + 1;
    fill([&] { return first + std::floor(count * random.Unit()); });
  }
}

}  // namespace

void GenerateInput(const internal::Generator& generator, const BufferLayout& layout, Random random,
                   std::byte* data) {
  if (const internal::FilePart& file = generator.file(); generator.has_file()) {
    const bool captured = !file.prefix().empty();
    return captured ? ReadElements(file, layout, data) : ReadArrayFile(file.path(), layout, data);
  }
  const uint64_t seed = Random(random).Next();
  ForEachPart(layout, [&](const BufferPart& part) {
    GeneratePart(generator, part, part.first == 0 ? random : RandomAt(~seed, 0, part.first), seed,
                 data);
  });
}

void GenerateGuard(const DType& dtype, Random& random, std::span<std::byte> bytes) {
  // Zones of true and false would hide half of all stray writes.
  if (dtype.type_class == DType::Class::kBool) return GenerateGuard(GetDType("u8"), random, bytes);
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
