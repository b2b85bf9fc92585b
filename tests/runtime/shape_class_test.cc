#include "runtime/shape_class.h"

#include <gmock/gmock.h>

#include <random>

#include "expr/parser.h"

namespace warptune {
namespace {

// A block of 256 threads takes 8 items each, along N.
class ShapeClassTest : public testing::Test {
 protected:
  ShapeClassTest() {
    (*candidate_.mutable_config())["ITEMS"].set_int_value(8);
    v1::Step& step = *plan_.add_steps();
    *step.add_grid() = Parsed("ceil_div(N, 2048)");
    *step.add_block() = Parsed("256");
  }

  static v1::Expr Parsed(const std::string& text) { return ParseExpression(text); }
  static bool Always(const Shape& /*shape*/) { return true; }

  ShapeClasses Classes(const Shape& like = {{"N", 1}}) const {
    return {candidate_, plan_, like, source_tiles_};
  }

  bool Covers(int64_t passed, int64_t wanted) const {
    return Classes().Covers({{"N", passed}}, {{"N", wanted}});
  }

  v1::Candidate candidate_;
  v1::LaunchPlan plan_;
  std::vector<int64_t> source_tiles_;
};

TEST_F(ShapeClassTest, APassSpeaksOnlyForSizesWithTheSameEdges) {
  EXPECT_TRUE(Covers(4097, 8191));
  EXPECT_TRUE(Covers((1 << 20) + 7, 4097));
  EXPECT_FALSE(Covers(1 << 20, (1 << 20) + 7));
  EXPECT_FALSE(Covers(4097, 4100));  // which a vector path would take
  EXPECT_FALSE(Covers(2047, 2049));  // one block, and several
  EXPECT_FALSE(Covers(4096, 2048));
  EXPECT_FALSE(Covers(3, 1));
  EXPECT_TRUE(Covers(3 * 2048, 4 * 2048));
  EXPECT_FALSE(Covers(1 << 20, 3 * 2048));  // The source may assume a tile of 4096.
}

TEST_F(ShapeClassTest, GuardsAndStepsDivideClasses) {
  *plan_.add_steps()->mutable_when() = Parsed("N > 5000000");
  EXPECT_FALSE(Covers(4'999'999, 5'000'001));
  EXPECT_GT(Classes().Smallest({{"N", 900'000'001}}, Always).at("N"), 5'000'000);
  EXPECT_LT(Classes().Smallest({{"N", 900'000'001}}, Always).at("N"), 10'000'000);
  *plan_.add_guards()->mutable_condition() = Parsed("N == 4099");
  EXPECT_FALSE(Covers(4097, 4099));
}

TEST_F(ShapeClassTest, OnlyALargeShapeSpeaksForMuchLargerOnes) {
  EXPECT_FALSE(Covers(4097, 8195));
  EXPECT_TRUE(Covers((1 << 20) + 1, (1 << 30) + 1));
}

TEST_F(ShapeClassTest, TheSourcesIntegersAndAGridsCapDivideClasses) {
  EXPECT_TRUE(Covers(4099, 4101) && Covers(4'999'999, 9'000'001));
  source_tiles_ = {3};
  EXPECT_FALSE(Covers(4099, 4101) || Covers(4101, 4099));
  *plan_.add_steps()->add_grid() = Parsed("min(ceil_div(N, 2048), 4001)");
  EXPECT_FALSE(Covers(4'999'999, 9'000'001));
}

TEST_F(ShapeClassTest, NeitherASquareNorATallShapeSpeaksForAWideOne) {
  const Shape square{{"M", 35}, {"N", 35}}, tall{{"M", 37}, {"N", 35}}, wide{{"M", 35}, {"N", 37}};
  EXPECT_FALSE(Classes(wide).Covers(square, wide) || Classes(wide).Covers(tall, wide));
  EXPECT_TRUE(Classes(wide).Covers(wide, square));
}

TEST_F(ShapeClassTest, TheSmallestShapeIsLegalAndCoversItsOwn) {
  (*candidate_.mutable_config())["ROWS"].set_int_value(6);
  const auto legal = [](const Shape& shape) { return shape.at("M") <= shape.at("N"); };
  std::mt19937_64 random(3);
  for (int round = 0; round < 500; ++round) {
    const auto size = [&] { return static_cast<int64_t>(random() % 3000 + 1) << random() % 12; };
    const Shape shape{{"M", size()}, {"N", size()}};
    if (!legal(shape)) continue;
    const Shape small = Classes(shape).Smallest(shape, legal);
    ASSERT_TRUE(legal(small) && Classes(shape).Covers(small, shape));
    ASSERT_TRUE(small.at("M") <= shape.at("M") && small.at("N") <= shape.at("N"));
    ASSERT_LE(small.at("M") * small.at("N"), 1 << 27);
  }
}

TEST_F(ShapeClassTest, RaggedNeighboursAreNoLargerThanNeedBeAndCoverMostSizesNearby) {
  const std::vector<Shape> ragged = Classes().Ragged({{"N", 1 << 28}}, Always, 8);
  std::vector<int64_t> sizes;
  sizes.reserve(ragged.size());
  for (const Shape& shape : ragged) sizes.push_back(shape.at("N"));
  EXPECT_THAT(sizes, testing::AllOf(testing::SizeIs(8), testing::Each(testing::Lt(1 << 21))));
  for (int64_t size = 500'000; size < 501'000; ++size) {
    const bool covered = std::ranges::any_of(sizes, [&](int64_t n) { return Covers(n, size); });
    ASSERT_EQ(covered, size % 256 != 0) << size;
  }
}

}  // namespace
}  // namespace warptune
