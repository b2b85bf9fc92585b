// A warp's matrix instructions: mma.sync, and the loads and stores of its fragments.
#include <cstring>

#include "emulator/isa/decoder.h"
#include "emulator/isa/fragment.h"
#include "emulator/isa/instruction_set.h"
#include "emulator/machine/memory_access.h"

namespace warptune::emulator {
namespace {

// An 8x8 matrix of 16-bit elements. A lane holds two neighbours of row lane / 4.
struct Matrix8x8 {
  static constexpr uint32_t kRowBytes = 16;

  uint16_t& At(int lane, int half, bool transposed) {
    const int row = lane / 4, column = lane % 4 * 2 + half;
    return transposed ? rows[column][row] : rows[row][column];
  }
  void Gather(const uint64_t* fragment, bool transposed) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      At(lane, 0, transposed) = fragment[lane];
      At(lane, 1, transposed) = fragment[lane] >> 16;
    }
  }
  void Scatter(uint64_t* fragment, bool transposed) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      fragment[lane] = At(lane, 0, transposed) | uint32_t{At(lane, 1, transposed)} << 16;
    }
  }

  std::array<std::array<uint16_t, 8>, 8> rows;
};

Action DefineMma(Decoder& d) {
  for (const char* modifier : {"sync", "aligned", "row", "col"}) d.Expect(modifier);
  d.Ignore({"rn"});
  const bool saturates = d.Take("satfinite");
  const Decoder::Shape shape = d.TakeShape();
  const Type d_type = d.TakeType(), a_type = d.TakeType(), b_type = d.TakeType();
  const Type c_type = d.TakeType();
  // m8n8k4 on halves is four separate products, in a layout of its own.
  const int register_depth = std::max(4 * 32 / a_type.bits, 4);
  if ((shape.m != 8 && shape.m != 16) || shape.n != 8 || shape.k > WarpProduct::kMaxDepth ||
      shape.k % register_depth != 0 || a_type.bits != b_type.bits || c_type.bits < 16 ||
      d_type.bits < 16) {
    d.Reject("the emulator does not implement this shape");
  }
  const auto results = d.Results(WarpProduct::RegisterCount(shape.m * shape.n, d_type));
  const auto a = d.Sources(WarpProduct::RegisterCount(shape.m * shape.k, a_type), a_type);
  const auto b = d.Sources(WarpProduct::RegisterCount(shape.n * shape.k, b_type), b_type);
  const auto c = d.Sources(WarpProduct::RegisterCount(shape.m * shape.n, c_type), c_type);
  return [=](Warp& w) {
    if (!w.ConvergeWhole()) return;
    WarpProduct product(shape.m, shape.n, shape.k);
    product.LoadA(w, a, a_type);
    product.LoadB(w, b, b_type);
    product.Accumulate(w, {c, results, c_type, d_type, 1, saturates});
  };
}

// ldmatrix and stmatrix. Lane 8 * i + r gives the address of row r of matrix i.
Action DefineMatrixTransfer(Decoder& d) {
  const bool stores = d.mnemonic() == "stmatrix";
  if (stores) d.RequireHopper();
  for (const char* modifier : {"sync", "aligned", "m8n8", "b16"}) d.Expect(modifier);
  const int count = 1 << d.Choose({"x1", "x2", "x4"});
  const bool transposed = d.Take("trans");
  const Reference reference{d.TakeSpace(), Matrix8x8::kRowBytes, Matrix8x8::kRowBytes, stores};
  std::vector<Slot> fragments;
  if (!stores) fragments = d.Results(count);
  const Address address = d.Memory();
  if (stores) fragments = d.Sources(count);
  return [=](Warp& w) {
    if (!w.ConvergeWhole()) return;
    std::array<Matrix8x8, 4> matrices;
    for (int i = 0; stores && i < count; ++i) matrices[i].Gather(w[fragments[i]], transposed);
    for (int lane = 0; lane < 8 * count; ++lane) {
      const Place place = Resolve(w, lane, w.Evaluate(address, lane), reference);
      if (place.block == nullptr) {
        w.Report(lane, Status::kIllegalAddress,
                 "out-of-bounds access: a matrix's row must be in shared memory");
      }
      uint16_t* row = matrices[lane / 8].rows[lane % 8].data();
      if (stores) {
        TrackWrite(w, place, reference.bytes, w.Attempting(lane, Access::kPlain), row);
        std::memcpy(place.data, row, reference.bytes);
      } else {
        TrackRead(w, place, reference.bytes, w.Attempting(lane, Access::kPlain));
        std::memcpy(row, place.data, reference.bytes);
      }
    }
    for (int i = 0; !stores && i < count; ++i) matrices[i].Scatter(w[fragments[i]], transposed);
    w.Tick();  // The warp made these accesses as one.
  };
}

Action DefineMovMatrix(Decoder& d) {
  for (const char* modifier : {"sync", "aligned", "m8n8", "trans", "b16"}) d.Expect(modifier);
  const Slot result = d.Result(), source = d.Source();
  return [=](Warp& w) {
    if (!w.ConvergeWhole()) return;
    Matrix8x8 matrix;
    matrix.Gather(w[source], false);
    matrix.Scatter(w[result], true);
  };
}

}  // namespace

std::span<const Opcode> MmaOpcodes() {
  static constexpr Opcode kOpcodes[] = {{"mma", DefineMma},
                                        {"ldmatrix", DefineMatrixTransfer},
                                        {"stmatrix", DefineMatrixTransfer},
                                        {"movmatrix", DefineMovMatrix}};
  return kOpcodes;
}

}  // namespace warptune::emulator
