// How a warp's registers hold the matrices of mma, wmma and wgmma, and their product.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "emulator/isa/decoder.h"
#include "emulator/machine/warp.h"

namespace warptune::emulator {

// One matrix in registers. Lane l works on row l / 4 of each 8-row block, and on the (l % 4)-th
// quarter of that block's columns. B is held as its transpose, so A's and B's columns run along k.
struct Fragment {
  enum Role : uint8_t { kA, kB, kSum };
  struct Cell {
    int row, column;
  };

  // Takes the next type, which may also be one of those that only matrices have.
  static Type TakeType(Decoder& decoder);

  // Whether it fills whole registers, in the way that this struct describes.
  bool IsRegular() const;

  // These count within one lane.
  int elements_per_register() const { return type.bits < 32 ? 32 / type.bits : 1; }
  int elements() const { return rows * columns / kWarpSize; }
  size_t registers() const { return elements() / elements_per_register(); }

  // Where lane 0's element of this number lies, and from that where another lane's does.
  Cell Corner(int element) const;
  Cell InLane(Cell corner, int lane) const {
    const int run = role == kSum ? 2 : elements_per_register();
    return {corner.row + lane / 4, corner.column + lane % 4 * run};
  }

  Role role;
  int rows, columns;
  Type type;
};

// The values of A, or of B's transpose.
class Factor {
 public:
  static constexpr int kMaxRows = 256, kMaxElements = kMaxRows * 32;

  explicit Factor(int depth) : depth_(depth) {}

  static double ValueOf(uint64_t bits, Type type);

  double& at(int row, int k) { return values_[row * depth_ + k]; }
  // Call it after the element is set.
  void MarkUnwritten(int row, int k, Unwritten unwritten);
  void Load(Warp& warp, const Fragment& fragment, std::span<const Slot> slots);

 private:
  friend struct WarpProduct;

  struct UnwrittenCell {
    int row, k;
    Unwritten unwritten;
  };

  const double* row(int index) const { return &values_[index * depth_]; }

  int depth_;
  std::vector<UnwrittenCell> unwritten_;
  std::array<double, kMaxElements> values_;
};

// One warp's D = A * B + C. Products and sums are in double, and D is rounded once.
struct WarpProduct {
  // `c` is empty to start from zero.
  void Run(Warp& warp, const Factor& a, const Factor& b, std::span<const Slot> c,
           std::span<const Slot> d) const;

  Fragment sum;  // D. C differs from it in its type at most.
  Type c_type;
  double scale = 1;  // Of the product.
  bool saturates = false;
  bool counts_differences = false;  // .xor.popc

 private:
  void FollowUnwritten(Warp& warp, const Factor& a, const Factor& b, std::span<const Slot> c,
                       std::span<const Slot> d) const;
};

}  // namespace warptune::emulator
