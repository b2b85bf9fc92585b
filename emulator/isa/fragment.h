// How a warp's registers hold the matrices of mma and wgmma. Lane l works on row l / 4 of each
// 8-row block, and on the (l % 4)-th quarter of that block's columns.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "emulator/machine/warp.h"

namespace warptune::emulator {

// One warp's D = A * B + C. Products and sums are in double, and D is rounded once.
class WarpProduct {
 public:
  static constexpr int kMaxRows = 16, kMaxColumns = 256, kMaxDepth = 32;

  WarpProduct(int rows, int columns, int depth) : rows_(rows), columns_(columns), depth_(depth) {}

  // How many registers of each lane hold a matrix of this many elements.
  static size_t RegisterCount(int elements, Type type) {
    return elements / (kWarpSize * ElementsPerRegister(type));
  }
  static double ValueOf(uint64_t bits, Type type);

  double& a(int row, int k) { return a_[row][k]; }
  double& b(int k, int column) { return b_[column][k]; }

  void LoadA(Warp& warp, std::span<const Slot> slots, Type type);
  void LoadB(Warp& warp, std::span<const Slot> slots, Type type);

  struct Accumulators {
    std::span<const Slot> c, d;  // `c` is empty to start from zero.
    Type c_type, d_type;
    double scale = 1;  // Of the product.
    bool saturates = false;
  };
  void Accumulate(Warp& warp, const Accumulators& accumulators) const;

 private:
  static int ElementsPerRegister(Type type) { return type.bits < 32 ? 32 / type.bits : 1; }

  int rows_, columns_, depth_;
  std::array<std::array<double, kMaxDepth>, kMaxRows> a_;
  std::array<std::array<double, kMaxDepth>, kMaxColumns> b_;
};

}  // namespace warptune::emulator
