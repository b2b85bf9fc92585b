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

  static Fragment::Cell Locate(int lane, int half, bool transposed) {
    const int row = lane / 4, column = lane % 4 * 2 + half;
    return transposed ? Fragment::Cell{column, row} : Fragment::Cell{row, column};
  }
  uint16_t& At(int lane, int half, bool transposed) {
    const auto [row, column] = Locate(lane, half, transposed);
    return rows[row][column];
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
  d.Ignore({"rn", "and", "popc"});
  d.Follow(Flow::Own());
  const auto [m, n, k] = d.TakeShape();
  const Fragment sum{Fragment::kSum, m, n, d.TakeType()};
  const Fragment a{Fragment::kA, m, k, Fragment::TakeType(d)};
  const Fragment b{Fragment::kB, n, k, Fragment::TakeType(d)};
  const Fragment addend{Fragment::kSum, m, n, d.TakeType()};
  // m8n8k4 on halves is four separate products, in a layout of its own.
  if ((m != 8 && m != 16) || n != 8 || a.type.bits != b.type.bits || !a.IsRegular() ||
      !b.IsRegular() || !sum.IsRegular() || !addend.IsRegular()) {
    d.Reject("this shape is not implemented");
  }
  const WarpProduct product{.sum = sum,
                            .c_type = addend.type,
                            .saturates = d.Take("satfinite"),
                            .counts_differences = d.Take("xor")};
  const auto results = d.Results(sum.registers());
  const auto a_slots = d.Sources(a.registers(), a.type);
  const auto b_slots = d.Sources(b.registers(), b.type);
  const auto c = d.Sources(addend.registers(), addend.type);
  return [=](Warp& w) {
    if (!w.ConvergeWhole()) return;
    Factor left(a.columns), right(b.columns);
    left.Load(w, a, a_slots);
    right.Load(w, b, b_slots);
    product.Run(w, left, right, c, results);
  };
}

// Moves the unwritten bits of one fragment to or from its rows.
void TransferUnwritten(Warp& w, Slot fragment, const Place* rows, bool transposed, bool stores) {
  for (int lane = 0; lane < kWarpSize; ++lane) {
    Unwritten value = stores ? w.unwritten().Get(fragment, lane) : Unwritten{};
    for (int half = 0; half < 2; ++half) {
      const auto [row, column] = Matrix8x8::Locate(lane, half, transposed);
      const Place place = rows[row].After(2 * column);
      if (stores) {
        StoreUnwritten(w, lane, place, 2, value.Field(16 * half, 16));
      } else {
        value = value | LoadUnwritten(w, lane, place, 2) << 16 * half;
      }
    }
    w.unwritten().Set(fragment, lane, value);
  }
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
  d.Follow(Flow::Own());
  return [=](Warp& w) {
    if (!w.ConvergeWhole()) return;
    std::array<Matrix8x8, 4> matrices;
    std::array<Place, kWarpSize> rows;
    bool following = w.unwritten().in_use();
    for (int i = 0; stores && i < count; ++i) matrices[i].Gather(w[fragments[i]], transposed);
    for (int lane = 0; lane < 8 * count; ++lane) {
      const Place& place = rows[lane] = Resolve(w, lane, w.Evaluate(address, lane), reference);
      if (place.block == nullptr) {
        w.Report(lane, Status::kIllegalAddress,
                 "out-of-bounds access: a matrix's row must be in shared memory");
      }
      uint16_t* row = matrices[lane / 8].rows[lane % 8].data();
      if (stores) {
        TrackWrite(w, place, reference.bytes, w.Attempting(lane, Access::kPlain), row);
        std::memcpy(place.data, row, reference.bytes);
      } else {
        following |= TrackRead(w, place, reference.bytes, w.Attempting(lane, Access::kPlain));
        std::memcpy(row, place.data, reference.bytes);
      }
    }
    for (int i = 0; !stores && i < count; ++i) matrices[i].Scatter(w[fragments[i]], transposed);
    for (int i = 0; following && i < count; ++i) {
      TransferUnwritten(w, fragments[i], &rows[8 * i], transposed, stores);
    }
    w.Tick();  // The warp made these accesses as one.
  };
}

Action DefineMovMatrix(Decoder& d) {
  for (const char* modifier : {"sync", "aligned", "m8n8", "trans", "b16"}) d.Expect(modifier);
  const Slot result = d.Result(), source = d.Source();
  d.Follow(Flow::Own());
  return [=](Warp& w) {
    if (!w.ConvergeWhole()) return;
    Matrix8x8 matrix;
    matrix.Gather(w[source], false);
    matrix.Scatter(w[result], true);
    if (!w.unwritten().in_use()) return;
    std::array<Unwritten, kWarpSize> moved{};
    for (int lane = 0; lane < kWarpSize; ++lane) {
      for (int half = 0; half < 2; ++half) {
        const auto [row, column] = Matrix8x8::Locate(lane, half, true);
        const Unwritten from = w.unwritten().Get(source, 4 * row + column / 2);
        moved[lane] = moved[lane] | from.Field(column % 2 * 16, 16) << 16 * half;
      }
    }
    for (int lane = 0; lane < kWarpSize; ++lane) w.unwritten().Set(result, lane, moved[lane]);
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
