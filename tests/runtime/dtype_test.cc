#include "runtime/dtype.h"

#include <cmath>

#include "tests/errors.h"

namespace warptune {
namespace {

uint32_t CodeOf(std::string_view dtype, double value) {
  uint32_t code = 0;
  GetDType(dtype).Store(value, reinterpret_cast<std::byte*>(&code));
  return code;
}

TEST(DType, TakesPeoplesSpellings) {
  const std::pair<const char*, const char*> cases[] = {
      {"float32", "f32"}, {"FP16", "f16"},
      {"half", "f16"},    {"float", "f32"},
      {"BF16", "bf16"},   {"torch.bfloat16", "bf16"},
      {"double", "f64"},  {"float8_e4m3fn", "f8e4m3"},
      {"int", "i32"},     {"uint8", "u8"},
      {"int64", "i64"},   {"fp8_e5m2", "f8e5m2"}};
  for (const auto& [spelling, name] : cases) EXPECT_EQ(GetDType(spelling).name, name) << spelling;
  EXPECT_ERROR(GetDType("bf61"), "did you mean 'bf16'?");
}

TEST(DType, EncodesAsTheFormatsSay) {
  EXPECT_EQ(CodeOf("f16", 1), 0x3c00);
  EXPECT_EQ(CodeOf("f16", -65504), 0xfbff);
  EXPECT_EQ(CodeOf("f16", 65520), 0x7c00);
  EXPECT_EQ(CodeOf("f16", 0x1p-24), 0x0001);
  EXPECT_EQ(CodeOf("f16", 1 + 0x1p-11), 0x3c00);  // Ties go to even.
  EXPECT_EQ(CodeOf("f16", 1 + 0x3p-11), 0x3c02);
  EXPECT_EQ(CodeOf("bf16", 3.140625), 0x4049);
  EXPECT_EQ(CodeOf("f8e4m3", 448), 0x7e);
  EXPECT_EQ(CodeOf("f8e4m3", 1e9), 0x7e);
  EXPECT_EQ(CodeOf("f8e5m2", 57344), 0x7b);
}

TEST(DType, EveryNarrowCodeSurvivesARoundTrip) {
  for (const char* name : {"f16", "bf16", "f8e4m3", "f8e5m2"}) {
    const DType& dtype = GetDType(name);
    for (uint32_t code = 0; code < 1u << (8 * dtype.bytes); ++code) {
      const double value = dtype.Load(reinterpret_cast<const std::byte*>(&code));
      if (!std::isfinite(value)) continue;
      ASSERT_EQ(CodeOf(name, value), code) << name;
    }
  }
}

TEST(DType, RefusesIntegersThatDoNotFit) {
  std::byte slot[8];
  GetDType("i32").Store(Value(int64_t{INT32_MIN}), slot);
  EXPECT_EQ(GetDType("i32").Load(slot), INT32_MIN);
  EXPECT_ERROR(GetDType("i32").Store(Value(int64_t{1} << 31), slot), "overflow");
  EXPECT_ERROR(GetDType("u64").Store(Value(int64_t{-1}), slot), "overflow");
}

}  // namespace
}  // namespace warptune
