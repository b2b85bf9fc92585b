// The video instructions, which work on bytes or halves that their operands select. CUDA's SIMD
// intrinsics compile to them, and CUB uses the shifts.
#include <algorithm>
#include <cstdlib>

#include "emulator/isa/instruction_set.h"
#include "emulator/isa/lanewise.h"

namespace warptune::emulator {
namespace {

using VideoOperation = std::function<int64_t(int64_t a, int64_t b)>;

int64_t VideoField(uint64_t word, int index, int bits, Type::Kind sign) {
  return Type{sign, static_cast<uint8_t>(bits)}.Extend(word >> index * bits);
}

int64_t VideoClamp(int64_t value, int bits, Type::Kind sign) {
  const int64_t highest = LowBits(bits - (sign == Type::kSigned));
  return std::clamp(value, sign == Type::kSigned ? ~highest : 0, highest);
}

VideoOperation TakeVideoComparison(Decoder& d) {
  // One bit for each of less, equal and greater.
  const int accepted = 1 + d.Choose({"lt", "eq", "le", "gt", "ne", "ge"});
  return [=](int64_t a, int64_t b) { return accepted >> (a < b ? 0 : a == b ? 1 : 2) & 1; };
}

VideoOperation TakeVideoOperation(Decoder& d) {
  const auto is = [&](std::string_view name) { return d.mnemonic().starts_with(name); };
  if (is("vadd")) return std::plus();
  if (is("vsub")) return std::minus();
  if (is("vabsdiff")) return [](int64_t a, int64_t b) { return std::abs(a - b); };
  if (is("vmin")) return [](int64_t a, int64_t b) { return std::min(a, b); };
  if (is("vmax")) return [](int64_t a, int64_t b) { return std::max(a, b); };
  if (is("vavrg")) return [](int64_t a, int64_t b) { return (a + b + (a + b >= 0)) >> 1; };
  if (is("vset")) return TakeVideoComparison(d);
  const bool left = is("vshl"), wrap = d.Choose({"wrap", "clamp"}) == 0;
  return [=](int64_t a, int64_t b) {
    const int count = wrap ? b & 31 : std::clamp<int64_t>(b, 0, 32);
    // The intermediate result has 34 bits.
    return left ? VideoField(static_cast<uint64_t>(a) << count, 0, 34, Type::kSigned) : a >> count;
  };
}

// What all of them start with. A comparison has no type for its result.
struct VideoMode {
  explicit VideoMode(Decoder& d)
      : d_sign(d.mnemonic().starts_with("vset") ? Type::kUnsigned : d.TakeType().kind),
        a_sign(d.TakeType().kind),
        b_sign(d.TakeType().kind),
        saturates(d.Take("sat")),
        operation(TakeVideoOperation(d)) {}

  int64_t Apply(int64_t a, int64_t b, int result_bits) const {
    const int64_t value = operation(a, b);
    return saturates ? VideoClamp(value, result_bits, d_sign) : value;
  }

  Type::Kind d_sign, a_sign, b_sign;
  bool saturates;
  VideoOperation operation;
};

// .b0 to .b3, .h0, .h1, or the whole word.
struct VideoPart {
  VideoPart(const Decoder& d, const Decoder::Part& part) : slot(part.slot) {
    if (part.selector.empty()) return;
    bits = part.selector[0] == 'b' ? 8 : 16;
    index = part.selector.back() - '0';
    if (part.selector.size() != 2 || index < 0 || index >= 32 / bits) {
      d.Reject("there is no part ." + part.selector);
    }
  }

  uint64_t mask() const { return LowBits(bits) << index * bits; }

  Slot slot;
  int bits = 32, index = 0;
};

Action DefineScalarVideo(Decoder& d) {
  const VideoMode mode(d);
  enum Second { kMerge = -1, kAdd, kMin, kMax };
  const int second = d.TakeOneOf({"add", "min", "max"});
  const VideoPart out(d, d.ResultPart()), a(d, d.SourcePart()), b(d, d.SourcePart());
  const Slot c = d.has_operand() ? d.Source() : d.linker().zero();
  d.Follow({Flow::kSpread, [=](const Flow::Operands& unwritten, const Flow::Operands&) {
              const bool any = ((unwritten[0] & a.mask()) | (unwritten[1] & b.mask())) != 0;
              if (second != kMerge) return any || unwritten[2] != 0 ? ~0UL : 0;
              return (any ? out.mask() : 0) | (unwritten[2] & ~out.mask());
            }});
  return [=](Warp& w) {
    for (const int lane : w.lanes()) {
      const int64_t value =
          mode.Apply(VideoField(w[a.slot][lane], a.index, a.bits, mode.a_sign),
                     VideoField(w[b.slot][lane], b.index, b.bits, mode.b_sign), out.bits);
      const int64_t other = VideoField(w[c][lane], 0, 32, mode.d_sign);
      const uint64_t placed = static_cast<uint64_t>(value) << out.index * out.bits;
      w[out.slot][lane] = second == kAdd   ? value + other
                          : second == kMin ? std::min(value, other)
                          : second == kMax ? std::max(value, other)
                                           : (placed & out.mask()) | (other & ~out.mask());
    }
  };
}

// The digits of a selector such as .b3210, lowest element first. They count through a and then b.
std::vector<int> VideoElements(const Decoder& d, const std::string& selector, int count,
                               int first) {
  std::vector<int> elements;
  for (int i = 0; selector.empty() && i < count; ++i) elements.push_back(first + i);
  for (size_t i = selector.size(); i > 1; --i) elements.push_back(selector[i - 1] - '0');
  if (std::ranges::any_of(elements, [&](int index) { return index < 0 || index >= 2 * count; })) {
    d.Reject("there is no part ." + selector);
  }
  return elements;
}

Action DefineSimdVideo(Decoder& d) {
  const int count = d.mnemonic().back() - '0', bits = 32 / count;
  const VideoMode mode(d);
  const bool sums = d.Take("add");
  const Decoder::Part out = d.ResultPart(), a = d.SourcePart(), b = d.SourcePart();
  const Slot c = d.Source();
  const std::vector<int> from_a = VideoElements(d, a.selector, count, 0);
  const std::vector<int> from_b = VideoElements(d, b.selector, count, count);
  if (std::ssize(from_a) != count || std::ssize(from_b) != count) {
    d.Reject(Format("a source must select %d parts", count));
  }
  uint32_t chosen = 0;
  for (const int i : VideoElements(d, out.selector, count, 0)) chosen |= 1U << i % count;

  d.Follow({Flow::kSpread, [=](const Flow::Operands& unwritten, const Flow::Operands&) {
              const uint64_t both = unwritten[1] << 32 | (unwritten[0] & LowBits(32));
              uint64_t result = unwritten[2];
              for (const int i : SetBits(chosen)) {
                const uint64_t mask = LowBits(bits) << i * bits;
                const uint64_t any = both >> from_a[i] * bits | both >> from_b[i] * bits;
                if (!sums) result &= ~mask;
                if ((any & LowBits(bits)) != 0) result |= mask;
              }
              return sums && result != 0 ? ~0UL : result;
            }});
  return [=](Warp& w) {
    for (const int lane : w.lanes()) {
      const uint64_t both = w[b.slot][lane] << 32 | (w[a.slot][lane] & LowBits(32));
      uint64_t result = w[c][lane];
      for (const int i : SetBits(chosen)) {
        const uint64_t value = mode.Apply(VideoField(both, from_a[i], bits, mode.a_sign),
                                          VideoField(both, from_b[i], bits, mode.b_sign), bits);
        const uint64_t mask = LowBits(bits) << i * bits;
        result = sums ? result + value : (result & ~mask) | (value << i * bits & mask);
      }
      w[out.slot][lane] = result;
    }
  };
}

}  // namespace

std::span<const Opcode> VideoOpcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"vadd", DefineScalarVideo}, {"vsub", DefineScalarVideo},    {"vabsdiff", DefineScalarVideo},
      {"vmin", DefineScalarVideo}, {"vmax", DefineScalarVideo},    {"vset", DefineScalarVideo},
      {"vshl", DefineScalarVideo}, {"vshr", DefineScalarVideo},    {"vadd2", DefineSimdVideo},
      {"vsub2", DefineSimdVideo},  {"vabsdiff2", DefineSimdVideo}, {"vavrg2", DefineSimdVideo},
      {"vmin2", DefineSimdVideo},  {"vmax2", DefineSimdVideo},     {"vset2", DefineSimdVideo},
      {"vadd4", DefineSimdVideo},  {"vsub4", DefineSimdVideo},     {"vabsdiff4", DefineSimdVideo},
      {"vavrg4", DefineSimdVideo}, {"vmin4", DefineSimdVideo},     {"vmax4", DefineSimdVideo},
      {"vset4", DefineSimdVideo},
  };
  return kOpcodes;
}

}  // namespace warptune::emulator
