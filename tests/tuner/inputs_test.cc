#include "tuner/worker/inputs.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tuner/worker/parts.h"

namespace warptune {
namespace {

using internal::Generator;
using Lines = std::vector<std::vector<float>>;

// The rows of a generated matrix, or else its columns.
Lines GenerateLines(Generator generator, int64_t lines, int64_t length, bool columns) {
  const int64_t width = columns ? lines : length, elements = lines * length;
  if (columns) {
    generator.set_length(length);
    generator.set_stride(lines);
  }
  std::vector<float> data(elements);
  Random random(1);
  GenerateInput(generator, {&GetDType("f32"), {elements / width, width}, {width, 1}, elements * 4},
                random, reinterpret_cast<std::byte*>(data.data()));
  Lines result(lines);
  for (int64_t i = 0; i < elements; ++i) result[columns ? i % width : i / width].push_back(data[i]);
  return result;
}

Generator GeneratorOfKind(Generator::Kind kind, double high, int count = 1) {
  Generator generator;
  generator.set_kind(kind);
  generator.set_high(high);
  generator.set_count(count);
  return generator;
}

class LineGenerators : public testing::TestWithParam<std::tuple<int, bool>> {
 protected:
  const int length = std::get<0>(GetParam());

  Lines Generate(const Generator& generator, int lines) const {
    return GenerateLines(generator, lines, length, std::get<1>(GetParam()));
  }
};

TEST_P(LineGenerators, SpikesStartAtTheEndsAndReachEveryPosition) {
  const int count = std::min(4, (length + 1) / 2);
  const Lines lines =
      Generate(GeneratorOfKind(Generator::SPIKES, 7, 4), (length + count - 1) / count);
  EXPECT_EQ(lines[0].back(), 7);
  EXPECT_EQ(lines[length == 2 ? 1 : 0].front(), 7);
  for (const auto& line : lines) {
    EXPECT_EQ(std::ranges::count(line, 7), count);
    EXPECT_EQ(std::ranges::count(line, 0), length - count);
  }
  for (int i = 0; i < length; ++i) {
    EXPECT_TRUE(std::ranges::any_of(lines, [&](const auto& line) { return line[i] == 7; })) << i;
  }
}

TEST_P(LineGenerators, CancellingTermsAreNeverZeroButTheirSumIs) {
  for (const auto& line : Generate(GeneratorOfKind(Generator::CANCELLING, 3), 5)) {
    EXPECT_EQ(std::accumulate(line.begin(), line.end(), 0.0), length % 2 == 1 ? line.back() : 0);
    for (const float term : line) EXPECT_TRUE(std::abs(term) >= 1 && std::abs(term) <= 3);
  }
}

TEST_P(LineGenerators, MasksTakeTheStartEverythingAndTheEnd) {
  Generator generator = GeneratorOfKind(Generator::UNIFORM, 1);
  generator.set_mask(-HUGE_VAL);
  const Lines lines = Generate(generator, 4);
  const auto masked = [](float value) { return value == -HUGE_VALF; };
  EXPECT_TRUE(std::ranges::is_partitioned(lines[0], masked));
  EXPECT_GE(std::ranges::count_if(lines[0], masked), length / 2);
  EXPECT_FALSE(masked(lines[0].back()));
  EXPECT_TRUE(std::ranges::all_of(lines[1], masked));
  EXPECT_TRUE(std::ranges::is_partitioned(lines[2], std::not_fn(masked)));
  EXPECT_FALSE(masked(lines[2].front()));
}

TEST(LargeInputs, KeepTheirLinesAcrossParts) {
  constexpr int kLines = 3001, kLength = 997;
  for (const bool columns : {false, true}) {
    for (const auto& line :
         GenerateLines(GeneratorOfKind(Generator::ONE_HOT, 1), kLines, kLength, columns)) {
      ASSERT_EQ(std::ranges::count(line, 1), 1);
      ASSERT_EQ(std::ranges::count(line, 0), kLength - 1);
    }
  }
}

TEST(LargeInputs, RepeatFromRunToRunButNotFromPartToPart) {
  const auto generate = [] {
    return GenerateLines(GeneratorOfKind(Generator::UNIFORM, 1), 3, BufferPart::kElements, false);
  };
  const Lines parts = generate();
  EXPECT_TRUE(parts == generate());
  EXPECT_TRUE(parts[0] != parts[1] && parts[1] != parts[2]);
}

INSTANTIATE_TEST_SUITE_P(Lengths, LineGenerators,
                         testing::Combine(testing::Values(1, 2, 3, 4, 31, 128), testing::Bool()));

}  // namespace
}  // namespace warptune
