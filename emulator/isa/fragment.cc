#include "emulator/isa/fragment.h"

#include <algorithm>

#include "emulator/isa/float_format.h"

namespace warptune::emulator {
namespace {

// Four running sums keep the host's adder busy. Every depth is a multiple of four.
double DotProduct(const double* a, const double* b, int depth) {
  std::array<double, 4> sums{};
  for (int k = 0; k < depth; k += 4) {
    for (int i = 0; i < 4; ++i) sums[i] += a[k + i] * b[k + i];
  }
  return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

double CountDifferences(const double* a, const double* b, int depth) {
  int count = 0;
  for (int k = 0; k < depth; ++k) count += a[k] != b[k];
  return count;
}

}  // namespace

Type Fragment::TakeType(Decoder& decoder) {
  if (decoder.TakeFirstType("s4")) return {Type::kSigned, 4};
  if (decoder.TakeFirstType("u4")) return {Type::kUnsigned, 4};
  if (decoder.TakeFirstType("b1")) return {Type::kUnsigned, 1};
  return decoder.TakeType();
}

bool Fragment::IsRegular() const {
  constexpr int kMaxRowBits = 256;
  if (type.count != 1 || type.kind == Type::kPredicate || rows % 8 != 0) return false;
  if (role == kSum) return type.bits >= 16 && columns % 8 == 0 && columns <= Factor::kMaxRows;
  const int row_bits = std::min<int>(type.bits, 16) * std::min(columns, kMaxRowBits + 1);
  return columns % (4 * elements_per_register()) == 0 && row_bits <= kMaxRowBits;
}

Fragment::Cell Fragment::Corner(int element) const {
  // A lane holds two neighbours in each 8x8 block. The blocks go down first, and then across.
  if (role == kSum) {
    const int block = element / 2, down = rows / 8;
    return {block % down * 8, block / down * 8 + element % 2};
  }
  // Registers go down a band of 16 rows of A, or 8 of B, then along k, and then to the next band.
  const int packed = elements_per_register(), index = element / packed;
  const int down = role == kA && rows > 8 ? 2 : 1, across = columns / (4 * packed);
  return {(index / (down * across) * down + index % down) * 8,
          index / down % across * 4 * packed + element % packed};
}

double Factor::ValueOf(uint64_t bits, Type type) {
  if (type.is_float()) return DecodeFloat(bits, type);
  return static_cast<double>(static_cast<int64_t>(type.Extend(bits)));
}

void Factor::MarkUnwritten(int row, int k, Unwritten unwritten) {
  if (!unwritten) return;
  unwritten_.push_back({row, k, unwritten.Whole()});
  at(row, k) = 1;  // Whatever it happens to hold, it is not known to be zero.
}

void Factor::Load(Warp& warp, const Fragment& fragment, std::span<const Slot> slots) {
  const Type type = fragment.type;
  const int packed = fragment.elements_per_register();
  for (int element = 0; element < fragment.elements(); ++element) {
    const Fragment::Cell corner = fragment.Corner(element);
    const Slot slot = slots[element / packed];
    const int index = element % packed;
    const uint64_t* in = warp[slot];
    for (int lane = 0; lane < kWarpSize; ++lane) {
      at(corner.row + lane / 4, corner.column + lane % 4 * packed) =
          ValueOf(type.Element(in[lane], index), type);
    }
    for (const int lane : SetBits(warp.unwritten().lanes(slot))) {
      const auto [row, k] = fragment.InLane(corner, lane);
      MarkUnwritten(row, k, warp.unwritten().Get(slot, lane).Field(index * type.bits, type.bits));
    }
  }
}

void WarpProduct::Run(Warp& warp, const Factor& a, const Factor& b, std::span<const Slot> c,
                      std::span<const Slot> d) const {
  const Type d_type = sum.type;
  const int c_packed = Fragment{.type = c_type}.elements_per_register();
  const int d_packed = sum.elements_per_register();
  // D may reuse C's registers in any order, so all of it is computed before any is written.
  std::vector<uint64_t> results(d.size() * kWarpSize);
  for (int i = 0; i < sum.elements(); ++i) {
    const Fragment::Cell corner = sum.Corner(i);
    const uint64_t* in = c.empty() ? nullptr : warp[c[i / c_packed]];
    uint64_t* out = &results[i / d_packed * kWarpSize];
    const int in_index = i % c_packed, out_shift = i % d_packed * d_type.bits;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const double* left = a.row(corner.row + lane / 4);
      const double* right = b.row(corner.column + lane % 4 * 2);
      double value = counts_differences ? CountDifferences(left, right, a.depth_)
                                        : scale * DotProduct(left, right, a.depth_);
      if (in != nullptr) value += Factor::ValueOf(c_type.Element(in[lane], in_index), c_type);
      if (saturates) value = std::clamp<double>(value, INT32_MIN, INT32_MAX);
      out[lane] |= (d_type.is_float() ? EncodeFloat(value, d_type) : static_cast<int64_t>(value))
                   << out_shift;
    }
  }
  for (size_t i = 0; i < d.size(); ++i) std::copy_n(&results[i * kWarpSize], kWarpSize, warp[d[i]]);
  if (warp.unwritten().in_use() || !a.unwritten_.empty() || !b.unwritten_.empty()) {
    FollowUnwritten(warp, a, b, c, d);
  }
}

// An element of A reaches its row of D, and one of B its column. Zero stops only an integer: an
// unwritten float may be NaN.
void WarpProduct::FollowUnwritten(Warp& warp, const Factor& a, const Factor& b,
                                  std::span<const Slot> c, std::span<const Slot> d) const {
  const bool zero_stops = !sum.type.is_float() && !counts_differences;
  std::vector<Unwritten> cells(sum.rows * sum.columns);
  for (const auto& [row, k, unwritten] : a.unwritten_) {
    for (int column = 0; column < sum.columns; ++column) {
      if (!zero_stops || b.row(column)[k] != 0) cells[row * sum.columns + column] = unwritten;
    }
  }
  for (const auto& [column, k, unwritten] : b.unwritten_) {
    for (int row = 0; row < sum.rows; ++row) {
      if (!zero_stops || a.row(row)[k] != 0) cells[row * sum.columns + column] = unwritten;
    }
  }
  const int c_packed = Fragment{.type = c_type}.elements_per_register();
  const int d_packed = sum.elements_per_register(), d_bits = sum.type.bits;
  std::vector<Unwritten> results(d.size() * kWarpSize);
  for (int i = 0; i < sum.elements(); ++i) {
    const Fragment::Cell corner = sum.Corner(i);
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const auto [row, column] = sum.InLane(corner, lane);
      const Unwritten in = c.empty() ? Unwritten{} : warp.unwritten().Get(c[i / c_packed], lane);
      const Unwritten element =
          in.Field(i % c_packed * c_type.bits, c_type.bits) | cells[row * sum.columns + column];
      Unwritten& out = results[i / d_packed * kWarpSize + lane];
      out = out | element.Whole().Field(0, d_bits) << i % d_packed * d_bits;
    }
  }
  for (size_t i = 0; i < results.size(); ++i) {
    warp.unwritten().Set(d[i / kWarpSize], i % kWarpSize, results[i]);
  }
}

}  // namespace warptune::emulator
