#include "tuner/build/struct_layout.h"

#include <algorithm>
#include <bit>

#include "runtime/launch.h"

namespace warptune {
namespace {

int64_t AlignedUp(int64_t offset, int64_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

void AddMember(v1::Argument::Struct& layout, uint32_t argument, int64_t offset) {
  v1::Argument::Struct::Member& member = *layout.add_members();
  member.set_argument(argument);
  member.set_offset_bytes(offset);
}

}  // namespace

void StructLayouts::LayOut(const ArgumentSpec& spec, v1::LaunchPlan& plan,
                           const Evaluator& evaluate) {
  constexpr int64_t kMost = BoundPlan::kMaxStructBytes;
  const auto at_least = [&](int64_t least, const Formula& formula) {
    const int64_t bytes = evaluate(formula);
    if (bytes >= least && bytes <= kMost) return bytes;
    throw formula.where.Complain(fmt::format("expected {} to {}, got {}", least, kMost, bytes));
  };

  v1::Argument::Struct layout;
  int64_t end = 0, alignment = 1;
  for (size_t i = 0; i < spec.members.size(); ++i) {
    const auto index = static_cast<int>(spec.members[i]);
    const v1::Argument& member = plan.arguments(index);
    const bool is_struct = member.kind() == v1::Argument::STRUCT;
    const int64_t size = is_struct ? member.structure().bytes() : WordBytes(member);
    const int64_t own_alignment = is_struct ? alignments_.at(index) : size;
    const int64_t offset =
        spec.offsets.empty() ? AlignedUp(end, own_alignment) : at_least(end, spec.offsets[i]);
    if (!is_struct) AddMember(layout, index, offset);
    for (const auto& inner : member.structure().members()) {
      AddMember(layout, inner.argument(), offset + inner.offset_bytes());
    }
    end = offset + size;
    alignment = std::max(alignment, own_alignment);
    spec.where.Limit(end, kMost, "bytes in the struct");
  }
  if (spec.align) {
    alignment = at_least(1, *spec.align);
    if (!std::has_single_bit(static_cast<uint64_t>(alignment))) {
      throw spec.align->where.Complain(fmt::format("{} is no power of two", alignment));
    }
  }
  layout.set_bytes(spec.bytes ? at_least(end, *spec.bytes) : AlignedUp(end, alignment));

  const int last = plan.arguments_size() - 1;
  if (plan.arguments(last).absent()) layout.clear_members();
  *plan.mutable_arguments(last)->mutable_structure() = std::move(layout);
  alignments_[last] = alignment;
}

}  // namespace warptune
