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

}  // namespace

double WarpProduct::ValueOf(uint64_t bits, Type type) {
  if (type.is_float()) return DecodeFloat(bits, type);
  return static_cast<double>(static_cast<int64_t>(type.Extend(bits)));
}

// Registers go down A's 8-row blocks first, and then along k.
void WarpProduct::LoadA(Warp& warp, std::span<const Slot> slots, Type type) {
  const int packed = ElementsPerRegister(type), row_blocks = rows_ / 8;
  for (size_t i = 0; i < slots.size(); ++i) {
    const int first_row = i % row_blocks * 8, first_k = i / row_blocks * 4 * packed;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      for (int j = 0; j < packed; ++j) {
        a(first_row + lane / 4, first_k + lane % 4 * packed + j) =
            ValueOf(type.Element(warp[slots[i]][lane], j), type);
      }
    }
  }
}

void WarpProduct::LoadB(Warp& warp, std::span<const Slot> slots, Type type) {
  const int packed = ElementsPerRegister(type);
  for (size_t i = 0; i < slots.size(); ++i) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      for (int j = 0; j < packed; ++j) {
        b((i * 4 + lane % 4) * packed + j, lane / 4) =
            ValueOf(type.Element(warp[slots[i]][lane], j), type);
      }
    }
  }
}

// A lane holds two neighbours in each 8x8 block. The blocks go down first, and then across.
void WarpProduct::Accumulate(Warp& warp, const Accumulators& accumulators) const {
  const auto& [c, d, c_type, d_type, scale, saturates] = accumulators;
  const int c_packed = ElementsPerRegister(c_type), d_packed = ElementsPerRegister(d_type);
  // D may reuse C's registers in any order, so all of it is computed before any is written.
  std::vector<uint64_t> results(d.size() * kWarpSize);
  for (int i = 0; i < rows_ * columns_ / kWarpSize; ++i) {
    const int block = i / 2, row_blocks = rows_ / 8;
    const int first_row = block % row_blocks * 8, first_column = block / row_blocks * 8 + i % 2;
    const uint64_t* in = c.empty() ? nullptr : warp[c[i / c_packed]];
    uint64_t* out = &results[i / d_packed * kWarpSize];
    const int in_index = i % c_packed, out_shift = i % d_packed * d_type.bits;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      double sum = scale * DotProduct(a_[first_row + lane / 4].data(),
                                      b_[first_column + lane % 4 * 2].data(), depth_);
      if (in != nullptr) sum += ValueOf(c_type.Element(in[lane], in_index), c_type);
      if (saturates) sum = std::clamp<double>(sum, INT32_MIN, INT32_MAX);
      out[lane] |= (d_type.is_float() ? EncodeFloat(sum, d_type) : static_cast<int64_t>(sum))
                   << out_shift;
    }
  }
  for (size_t i = 0; i < d.size(); ++i) std::copy_n(&results[i * kWarpSize], kWarpSize, warp[d[i]]);
}

}  // namespace warptune::emulator
