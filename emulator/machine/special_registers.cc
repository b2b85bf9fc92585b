#include "emulator/machine/special_registers.h"

#include <algorithm>

#include "emulator/machine/grid.h"

namespace warptune::emulator {
namespace {

// A scalar register is the x of its value.
struct SpecialDefinition {
  std::string_view name;
  Dim3 (*read)(const Launch& launch, const Warp& warp, uint32_t lane);
};

Dim3 Scalar(uint64_t value) { return {static_cast<uint32_t>(value)}; }

uint64_t LinearBlockIndex(const Launch& launch, Dim3 index) {
  return index.x + launch.grid.x * (index.y + uint64_t{launch.grid.y} * index.z);
}

constexpr SpecialDefinition kSpecials[] = {
    {"%tid", [](auto& l, auto& w, auto lane) { return l.block.Point(w.index() * 32 + lane); }},
    {"%ntid", [](auto& l, auto&, auto) { return l.block; }},
    {"%ctaid", [](auto&, auto& w, auto) { return w.block().index(); }},
    {"%nctaid", [](auto& l, auto&, auto) { return l.grid; }},
    {"%clusterid", [](auto&, auto& w, auto) { return w.block().cluster().index(); }},
    {"%nclusterid", [](auto& l, auto&, auto) { return l.clusters(); }},
    {"%cluster_ctaid", [](auto& l, auto& w, auto) { return l.cluster.Point(w.block().rank()); }},
    {"%cluster_nctaid", [](auto& l, auto&, auto) { return l.cluster; }},
    {"%cluster_ctarank", [](auto&, auto& w, auto) { return Scalar(w.block().rank()); }},
    {"%cluster_nctarank", [](auto& l, auto&, auto) { return Scalar(l.cluster.count()); }},
    {"%is_explicit_cluster", [](auto& l, auto&, auto) { return Scalar(l.explicit_cluster); }},
    {"%laneid", [](auto&, auto&, auto lane) { return Scalar(lane); }},
    {"%warpid", [](auto&, auto& w, auto) { return Scalar(w.index()); }},
    {"%nwarpid", [](auto&, auto&, auto) { return Scalar(64); }},
    {"%smid",
     [](auto& l, auto& w, auto) {
       return Scalar(LinearBlockIndex(l, w.block().index()) % l.multiprocessors);
     }},
    {"%nsmid", [](auto& l, auto&, auto) { return Scalar(l.multiprocessors); }},
    {"%lanemask_eq", [](auto&, auto&, auto lane) { return Scalar(1U << lane); }},
    {"%lanemask_lt", [](auto&, auto&, auto lane) { return Scalar(LowBits(lane)); }},
    {"%lanemask_le", [](auto&, auto&, auto lane) { return Scalar(LowBits(lane + 1)); }},
    {"%lanemask_ge", [](auto&, auto&, auto lane) { return Scalar(~LowBits(lane)); }},
    {"%lanemask_gt", [](auto&, auto&, auto lane) { return Scalar(~LowBits(lane + 1)); }},
    {"%dynamic_smem_size", [](auto& l, auto&, auto) { return Scalar(l.dynamic_shared_bytes); }},
    {"%total_smem_size", [](auto& l, auto&, auto) { return Scalar(l.shared_bytes()); }},
    {kGroupScratchRegister, [](auto&, auto&, auto) { return Scalar(kGroupScratch); }},
    // Only a cooperative launch has an address in these.
    {"%envreg1", [](auto&, auto&, auto) { return Scalar(0); }},
    {"%envreg2", [](auto&, auto&, auto) { return Scalar(0); }},
};

}  // namespace

std::optional<SpecialRegister> SpecialRegister::Find(std::string_view name) {
  uint8_t axis = 0;
  if (name.ends_with(".x") || name.ends_with(".y") || name.ends_with(".z")) {
    axis = name.back() - 'x';
    name.remove_suffix(2);
  }
  const auto* found = std::ranges::find(kSpecials, name, &SpecialDefinition::name);
  if (found == std::end(kSpecials)) return std::nullopt;
  return SpecialRegister{static_cast<uint8_t>(found - kSpecials), axis};
}

uint64_t SpecialRegister::Read(const Warp& warp, int lane) const {
  return kSpecials[id].read(warp.grid().launch(), warp, lane)[axis];
}

}  // namespace warptune::emulator
