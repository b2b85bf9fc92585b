#include "emulator/ptx/type.h"

#include <utility>

namespace warptune::emulator {

std::optional<Type> ParseType(std::string_view name) {
  static constexpr std::pair<std::string_view, Type> kTypes[] = {
      {"b8", {Type::kBits, 8}},
      {"b16", {Type::kBits, 16}},
      {"b32", {Type::kBits, 32}},
      {"b64", {Type::kBits, 64}},
      {"u8", {Type::kUnsigned, 8}},
      {"u16", {Type::kUnsigned, 16}},
      {"u32", kU32},
      {"u64", kU64},
      {"s8", {Type::kSigned, 8}},
      {"s16", {Type::kSigned, 16}},
      {"s32", kS32},
      {"s64", kS64},
      {"e4m3", kE4m3},
      {"e5m2", {Type::kFloat, 8, 5, 2}},
      {"f16", kF16},
      {"bf16", kBf16},
      {"tf32", kTf32},
      {"f32", kF32},
      {"f64", kF64},
      {"e4m3x2", {Type::kFloat, 8, 4, 3, 2}},
      {"e5m2x2", {Type::kFloat, 8, 5, 2, 2}},
      {"f16x2", {Type::kFloat, 16, 5, 10, 2}},
      {"bf16x2", {Type::kFloat, 16, 8, 7, 2}},
      {"pred", {Type::kPredicate, 1}},
  };
  for (const auto& [known, type] : kTypes) {
    if (name == known) return type;
  }
  return std::nullopt;
}

std::optional<Space> ParseSpace(std::string_view name) {
  if (name == "global") return Space::kGlobal;
  if (name == "const") return Space::kConst;
  if (name == "local") return Space::kLocal;
  if (name == "shared" || name == "shared::cta" || name == "shared::cluster") return Space::kShared;
  if (name == "param" || name == "param::entry" || name == "param::func") return Space::kParam;
  return std::nullopt;
}

}  // namespace warptune::emulator
