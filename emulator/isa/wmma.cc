// The instructions behind <mma.h>. The ISA does not say which lane holds which element, but kernels
// rely on it, so these are the layouts of the machine code that ptxas makes from sm_75 to sm_90:
// those of mma.sync, side by side.
#include <algorithm>
#include <cstring>

#include "emulator/isa/fragment.h"
#include "emulator/isa/instruction_set.h"
#include "emulator/machine/grid.h"
#include "emulator/machine/memory_access.h"

namespace warptune::emulator {
namespace {

constexpr int kMaxLines = 32, kMaxLineBytes = 256;

// m8n32k16 runs as its transpose, so there A and B have each other's layouts.
class WmmaShape {
 public:
  explicit WmmaShape(Decoder& d) : shape_(d.TakeShape()) {
    constexpr std::pair<int, int> kSides[] = {{16, 16}, {32, 8}, {8, 32}, {8, 8}};
    if (std::ranges::count(kSides, std::pair(shape_.m, shape_.n)) == 0) {
      d.Reject("there is no such shape");
    }
  }

  bool transposed() const { return shape_.n > shape_.m; }

  Fragment Of(Decoder& d, Fragment::Role role, Type type) const {
    const auto [m, n, k] = shape_;
    Fragment fragment{role, std::max(m, n), std::min(m, n), type};
    if (role != Fragment::kSum) {
      const bool left = (role == Fragment::kA) != transposed();
      fragment = {left ? Fragment::kA : Fragment::kB, role == Fragment::kA ? m : n, k, type};
    }
    if (!fragment.IsRegular()) d.Reject("there is no such shape");
    return fragment;
  }

 private:
  Decoder::Shape shape_;
};

// Halves of A and B always take eight registers, as they did on Volta. The extra ones are copies.
size_t WmmaRegisters(const Fragment& fragment) {
  return fragment.role != Fragment::kSum && fragment.type == kF16 ? 8 : fragment.registers();
}

// A fragment's matrix in memory, where it is made of lines: its rows, or its columns.
class WmmaTile {
 public:
  using Lines = std::array<Place, kMaxLines>;
  struct Position {
    int line, bit;
  };

  WmmaTile(Decoder& d, Fragment::Role role) : stores_(d.Take("store")) {
    const WmmaShape shape(d);
    fragment_ = shape.Of(d, role, Fragment::TakeType(d));
    const bool held_transposed = role == Fragment::kSum ? shape.transposed() : role == Fragment::kB;
    by_rows_ = (d.Choose({"row", "col"}) == 0) != held_transposed;
    if (!by_rows_ && fragment_.type.bits < 8) d.Reject("there is no such layout");
    space_ = d.TakeSpace();
    if (!stores_) registers_ = d.Results(WmmaRegisters(fragment_));
    address_ = d.Memory();
    if (stores_) registers_ = d.Sources(WmmaRegisters(fragment_), fragment_.type);
    stride_ = d.has_operand() ? d.Control() : d.linker().Constant(line_elements());
  }

  const Fragment& fragment() const { return fragment_; }
  const std::vector<Slot>& registers() const { return registers_; }
  int line_count() const { return by_rows_ ? fragment_.rows : fragment_.columns; }
  uint64_t line_bytes() const { return line_elements() * fragment_.type.bits / 8; }

  Position Find(Fragment::Cell corner, int lane) const {
    const auto [row, column] = fragment_.InLane(corner, lane);
    return {by_rows_ ? row : column, (by_rows_ ? column : row) * fragment_.type.bits};
  }

  // CUDA asks for an address that is a multiple of 32 bytes, and a stride that is one of 16.
  // Tiles with shorter lines could not lie side by side under that rule, and are held to less.
  Lines Locate(Warp& w) const {
    const uint64_t address = w.Evaluate(address_, 0);
    const int64_t stride = static_cast<int32_t>(w[stride_][0]);
    for (int lane = 1; lane < kWarpSize; ++lane) {
      if (w.Evaluate(address_, lane) == address && static_cast<int32_t>(w[stride_][lane]) == stride)
        continue;
      w.Report(lane, Status::kIllegalInstruction,
               "illegal instruction: the lanes of the warp give different addresses or strides");
    }
    const int bits = fragment_.type.bits, stride_step = std::min(16UL, line_bytes()) * 8 / bits;
    if (stride % stride_step != 0) {
      w.Report(0, Status::kMisalignedAddress,
               Format("misaligned matrix: its stride of %ld elements is not a multiple of %d",
                      stride, stride_step));
    }
    Lines lines;
    for (int i = 0; i < line_count(); ++i) {
      const uint64_t alignment = i == 0 ? std::min(32UL, line_bytes()) : 1;
      lines[i] = Resolve(w, i, address + i * stride * bits / 8,
                         {space_, line_bytes(), alignment, stores_});
    }
    return lines;
  }

 private:
  int line_elements() const { return by_rows_ ? fragment_.columns : fragment_.rows; }

  bool stores_, by_rows_;
  Fragment fragment_;
  Space space_;
  std::vector<Slot> registers_;
  Address address_;
  Slot stride_;
};

void LoadFragment(Warp& w, const WmmaTile& tile) {
  const WmmaTile::Lines lines = tile.Locate(w);
  bool following = w.unwritten().in_use();
  for (int i = 0; i < tile.line_count(); ++i) {
    if (lines[i].block == nullptr) continue;
    following |= TrackRead(w, lines[i], tile.line_bytes(), w.Attempting(i, Access::kPlain));
  }
  const Fragment& fragment = tile.fragment();
  const int packed = fragment.elements_per_register(), bits = fragment.type.bits;
  const int bytes = std::max(bits / 8, 1);
  for (size_t i = 0; i < tile.registers().size(); ++i) {
    const Slot slot = tile.registers()[i];
    std::fill_n(w[slot], kWarpSize, 0);
    w.unwritten().Clear(slot, kAllLanes);
    for (int j = 0; j < packed; ++j) {
      const Fragment::Cell corner = fragment.Corner(i % fragment.registers() * packed + j);
      for (int lane = 0; lane < kWarpSize; ++lane) {
        const auto [line, bit] = tile.Find(corner, lane);
        uint64_t value = 0;
        std::memcpy(&value, lines[line].data + bit / 8, bytes);
        w[slot][lane] |= (value >> bit % 8 & LowBits(bits)) << j * bits;
        if (!following) continue;
        const Unwritten element =
            LoadUnwritten(w, lane, lines[line].After(bit / 8), bytes).Field(bit % 8, bits);
        w.unwritten().Set(slot, lane, w.unwritten().Get(slot, lane) | element << j * bits);
      }
    }
  }
}

void StoreFragment(Warp& w, const WmmaTile& tile) {
  const WmmaTile::Lines lines = tile.Locate(w);
  const Fragment& fragment = tile.fragment();
  const int packed = fragment.elements_per_register(), bits = fragment.type.bits;
  const auto for_each_element = [&](const auto& visit) {
    for (int i = 0; i < fragment.elements(); ++i) {
      const Fragment::Cell corner = fragment.Corner(i);
      for (int lane = 0; lane < kWarpSize; ++lane) {
        visit(tile.registers()[i / packed], lane, i % packed * bits, tile.Find(corner, lane));
      }
    }
  };
  std::array<std::array<uint8_t, kMaxLineBytes>, kMaxLines> staged;
  for_each_element([&](Slot slot, int lane, int shift, WmmaTile::Position at) {
    const uint64_t value = w[slot][lane] >> shift;
    std::memcpy(&staged[at.line][at.bit / 8], &value, bits / 8);
  });
  for (int i = 0; i < tile.line_count(); ++i) {
    if (lines[i].block != nullptr) {
      TrackWrite(w, lines[i], tile.line_bytes(), w.Attempting(i, Access::kPlain), &staged[i]);
    }
    std::memcpy(lines[i].data, &staged[i], tile.line_bytes());
  }
  w.grid().NoteChange();
  if (!w.unwritten().in_use()) return;
  for_each_element([&](Slot slot, int lane, int shift, WmmaTile::Position at) {
    StoreUnwritten(w, lane, lines[at.line].After(at.bit / 8), bits / 8,
                   w.unwritten().Get(slot, lane).Field(shift, bits));
  });
}

Action DefineWmmaProduct(Decoder& d) {
  // Fragments are the same whichever way their matrices lay in memory.
  for (int i = 0; i < 2; ++i) d.Choose({"row", "col"});
  d.Ignore({"rn", "and", "popc"});
  const WmmaShape shape(d);
  const Type d_type = d.TakeType();
  // With halves, only the types of D and C are written.
  Type a_type = Fragment::TakeType(d), b_type = kF16, c_type = a_type;
  if (d.HasType()) {
    b_type = Fragment::TakeType(d);
    c_type = d.TakeType();
  } else {
    a_type = kF16;
  }
  const Fragment a = shape.Of(d, Fragment::kA, a_type), b = shape.Of(d, Fragment::kB, b_type);
  const WarpProduct product{.sum = shape.Of(d, Fragment::kSum, d_type),
                            .c_type = c_type,
                            .saturates = !d_type.is_float() && d.Take("satfinite"),
                            .counts_differences = d.Take("xor")};
  const auto results = d.Results(product.sum.registers());
  const auto a_slots = d.Sources(WmmaRegisters(a), a_type);
  const auto b_slots = d.Sources(WmmaRegisters(b), b_type);
  const auto c = d.Sources(shape.Of(d, Fragment::kSum, c_type).registers(), c_type);
  return [=](Warp& w) {
    if (!w.ConvergeWhole()) return;
    Factor left(a.columns), right(b.columns);
    left.Load(w, a, a_slots);
    right.Load(w, b, b_slots);
    shape.transposed() ? product.Run(w, right, left, c, results)
                       : product.Run(w, left, right, c, results);
  };
}

Action DefineWmma(Decoder& d) {
  d.Expect("sync");
  d.Expect("aligned");
  d.Follow(Flow::Own());
  if (d.Take("mma")) return DefineWmmaProduct(d);
  const bool loads = d.Take("load");
  if (!loads && !d.Has("store")) d.Reject("it must load, store or multiply");
  const int matrix = loads ? d.Choose({"a", "b", "c"}) : Fragment::kSum + d.Choose({"d"});
  const WmmaTile tile(d, static_cast<Fragment::Role>(matrix));
  return [=](Warp& w) {
    if (!w.ConvergeWhole()) return;
    loads ? LoadFragment(w, tile) : StoreFragment(w, tile);
    w.Tick();  // The warp made these accesses as one.
  };
}

}  // namespace

std::span<const Opcode> WmmaOpcodes() {
  static constexpr Opcode kOpcodes[] = {{"wmma", DefineWmma}};
  return kOpcodes;
}

}  // namespace warptune::emulator
