// A warpgroup's matrix instructions. Each warp computes its 16 rows when it issues the operation.
// Until the wait, the operands in shared memory and the accumulators count as in flight: touching
// either is a finding, so no kernel can tell that the result came early.
#include <algorithm>
#include <cstring>

#include "emulator/isa/decoder.h"
#include "emulator/isa/fragment.h"
#include "emulator/isa/instruction_set.h"
#include "emulator/machine/grid.h"
#include "emulator/machine/memory_access.h"
#include "emulator/machine/tensor_map.h"

namespace warptune::emulator {
namespace {

constexpr int kWgmmaDepthBytes = 32;
constexpr int kCoreRowBytes = 16;

// A matrix in shared memory. It is made of atoms of 8 rows, each row one swizzle span long, or 16
// bytes without a swizzle. Rows run along k, or along m or n when the operand is transposed.
class MatrixDescriptor {
 public:
  explicit MatrixDescriptor(uint64_t bits)
      : start_((bits & 0x3fff) << 4),
        leading_((bits >> 16 & 0x3fff) << 4),
        stride_((bits >> 32 & 0x3fff) << 4),
        base_offset_(bits >> 49 & 7),
        swizzle_bytes_(bits >> 62 == 0 ? 0 : 256 >> (bits >> 62)) {}

  // The address of the 16 bytes that lie `byte` along row `row`.
  uint32_t Locate(uint32_t row, uint32_t byte, bool transposed) const {
    const uint32_t span = std::max<uint32_t>(swizzle_bytes_, kCoreRowBytes);
    // The offsets trade places for a transposed operand without a swizzle.
    const bool traded = transposed && swizzle_bytes_ == 0;
    const uint32_t address = start_ + row / 8 * (traded ? leading_ : stride_) + row % 8 * span +
                             byte / span * (traded ? stride_ : leading_) + byte % span;
    const uint32_t pattern_start = base_offset_ * 128;
    return Swizzle(address - pattern_start, swizzle_bytes_) + pattern_start;
  }

 private:
  uint32_t start_, leading_, stride_, base_offset_, swizzle_bytes_;
};

struct WgmmaOperand {
  Type type;
  Slot descriptor = kSinkSlot;
  bool transposed = false;

  // Reads `count` rows of A, or columns of B, from `first`.
  void Fetch(Warp& w, const Attempt& attempt, int first, int count, Factor& factor) const {
    const MatrixDescriptor matrix(w[descriptor][0]);
    const int size = type.bytes(), run = kCoreRowBytes / size, depth = kWgmmaDepthBytes / size;
    for (int index = 0; index < count; index += transposed ? run : 1) {
      for (int k = 0; k < depth; k += transposed ? 1 : run) {
        const uint32_t address = transposed ? matrix.Locate(k, (first + index) * size, true)
                                            : matrix.Locate(first + index, k * size, false);
        const Place place = Resolve(w, 0, address, {Space::kShared, kCoreRowBytes, 1, false});
        const bool following = TrackRead(w, place, kCoreRowBytes, attempt);
        std::array<uint64_t, 2> bits;
        std::memcpy(bits.data(), place.data, kCoreRowBytes);
        for (int i = 0; i < run; ++i) {
          const int bit = i * type.bits;
          const int row = transposed ? index + i : index, column = transposed ? k : k + i;
          factor.at(row, column) = Factor::ValueOf(bits[bit / 64] >> bit % 64, type);
          if (following) [[unlikely]] {
            factor.MarkUnwritten(row, column, LoadUnwritten(w, 0, place.After(i * size), size));
          }
        }
      }
    }
  }
};

bool ConvergeWarpgroup(Warp& w) {
  if ((w.index() | (kWarpsPerWarpgroup - 1)) >= static_cast<int>(w.block().warps().size())) {
    w.Report(w.first_lane(), Status::kIllegalInstruction,
             "illegal instruction: it needs a whole warpgroup of 128 threads");
  }
  return w.ConvergeWhole();
}

// Numbers the operation, and marks its accumulators. Returns how its reads are to be recorded.
Attempt IssueWgmma(Warp& w, const std::vector<Slot>& accumulators) {
  WgmmaState& state = w.wgmma();
  if (!state.fenced) {
    w.Report(0, Status::kIllegalInstruction,
             "illegal instruction: no wgmma.fence comes before the first wgmma.mma_async");
  }
  Attempt attempt = w.Attempting(0, Access::kAsyncProxy);
  attempt.access.agent = w.block().WgmmaAgent(w);
  attempt.access.tick = state.groups.Issue();
  state.writers.resize(w.program().slot_count);
  for (const Slot slot : accumulators) state.writers[slot] = attempt.access.tick;
  w.grid().NoteChange();
  return attempt;
}

Action DefineWgmmaProduct(Decoder& d) {
  d.set_role(Instruction::kAccumulates);
  const bool saturates = d.Take("satfinite");
  const Decoder::Shape shape = d.TakeShape();
  const Type d_type = d.TakeType();
  WgmmaOperand a{d.TakeType()}, b{d.TakeType()};
  constexpr int kRows = 16;  // Of each warp.
  const Fragment sum{Fragment::kSum, kRows, shape.n, d_type};
  const Fragment left{Fragment::kA, kRows, shape.k, a.type};
  if (shape.m != 64 || !sum.IsRegular() || !left.IsRegular() ||
      shape.k * a.type.bytes() != kWgmmaDepthBytes || a.type.bits != b.type.bits ||
      a.type.bits > 32 || b.type.count != 1) {
    d.Reject("there is no such shape");
  }
  d.Follow(Flow::Own());
  const auto accumulators = d.Results(sum.registers());
  std::vector<Slot> a_registers;
  if (d.PeekOperand().kind == Operand::kVector) {
    a_registers = d.Sources(4);
  } else {
    a.descriptor = d.Control();
  }
  b.descriptor = d.Control();
  const Predicate accumulates = d.Condition();
  d.Steers();
  double scale = 1;
  for (int i = 0; d_type.is_float() && i < 2; ++i) scale *= static_cast<int64_t>(d.Immediate());
  if (a.type.bits == 16) {
    if (a_registers.empty()) a.transposed = d.Immediate() != 0;
    b.transposed = d.Immediate() != 0;
  }
  return [=](Warp& w) {
    if (!ConvergeWarpgroup(w)) return;
    const Attempt attempt = IssueWgmma(w, accumulators);
    Factor a_values(shape.k), b_values(shape.k);
    if (a_registers.empty()) {
      a.Fetch(w, attempt, w.index() % kWarpsPerWarpgroup * kRows, kRows, a_values);
    } else {
      a_values.Load(w, left, a_registers);
    }
    b.Fetch(w, attempt, 0, shape.n, b_values);
    const auto c = w.Test(accumulates, 0) ? std::span(accumulators) : std::span<const Slot>();
    WarpProduct{sum, d_type, scale, saturates}.Run(w, a_values, b_values, c, accumulators);
  };
}

// An operation belongs to the warpgroup, so it is not complete until all four warps have issued
// it. That is why one thread may release a pipeline stage on behalf of the rest.
Action DefineWgmmaWait(Decoder& d) {
  const uint64_t pending = d.Immediate();
  return [=](Warp& w) {
    if (!ConvergeWarpgroup(w)) return;
    WgmmaState& state = w.wgmma();
    const uint32_t through = state.groups.Through(pending);
    for (int i = 0; i < kWarpsPerWarpgroup; ++i) {
      if (w.block().warps()[w.index() ^ i].wgmma().groups.issued() < through) {
        return w.Retry("for the rest of its warpgroup to issue a wgmma");
      }
    }
    state.completed = std::max(state.completed, through);
    w.known().Raise(w.block().WgmmaAgent(w), through);
  };
}

Action DefineWgmma(Decoder& d) {
  d.RequireHopper();
  if (!d.linker().syntax().architecture_specific) d.Reject("it needs sm_90a");
  d.Expect("sync");
  d.Expect("aligned");
  if (d.Take("mma_async")) return DefineWgmmaProduct(d);
  if (d.Take("wait_group")) return DefineWgmmaWait(d);
  const bool fences = d.Choose({"commit_group", "fence"}) == 1;
  return [=](Warp& w) {
    if (!ConvergeWarpgroup(w)) return;
    if (fences) {
      w.wgmma().fenced = true;
    } else {
      w.wgmma().groups.Commit();
    }
  };
}

}  // namespace

std::span<const Opcode> WgmmaOpcodes() {
  static constexpr Opcode kOpcodes[] = {{"wgmma", DefineWgmma}};
  return kOpcodes;
}

}  // namespace warptune::emulator
