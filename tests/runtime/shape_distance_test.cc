#include "runtime/shape_distance.h"

#include <gtest/gtest.h>

namespace warptune {
namespace {

LogShape ShapeOf(int64_t m, int64_t n) {
  LogShape::Sizes sizes;
  sizes["M"] = m;
  sizes["N"] = n;
  return LogShape(sizes);
}

TEST(ShapeDistance, GoesByEachDimensionAndNotByTheirProduct) {
  const LogShape wanted = ShapeOf(256, 256);
  EXPECT_EQ(wanted.DistanceTo(wanted), 0);
  EXPECT_DOUBLE_EQ(ShapeOf(512, 256).DistanceTo(wanted), 1);
  EXPECT_LT(ShapeOf(1024, 1024).DistanceTo(wanted), ShapeOf(16, 4096).DistanceTo(wanted));
}

TEST(ShapeDistance, PrefersAShapeThatDividesAlike) {
  const LogShape ragged = ShapeOf(1023, 64), round = ShapeOf(1024, 64);
  EXPECT_LT(ShapeOf(777, 64).DistanceTo(ragged), round.DistanceTo(ragged));
  EXPECT_LT(ShapeOf(1152, 64).DistanceTo(round), ragged.DistanceTo(round));
}

TEST(ShapeDistance, BucketsAreOctavesSplitByAlignment) {
  EXPECT_EQ(ShapeOf(520, 3).Bucket(), ShapeOf(1024, 4).Bucket());
  EXPECT_EQ(ShapeOf(513, 3).Bucket(), ShapeOf(1023, 3).Bucket());
  EXPECT_NE(ShapeOf(512, 3).Bucket(), ShapeOf(520, 3).Bucket());
  EXPECT_NE(ShapeOf(1023, 3).Bucket(), ShapeOf(1024, 3).Bucket());
}

TEST(LogShapeList, GivesTheNearestAndThoseThatTieWithThem) {
  LogShapeList list;
  for (const int64_t m : {4096, 512, 256, 128, 1024}) list.Add(ShapeOf(m, 64));
  using Found = std::vector<std::pair<size_t, double>>;
  EXPECT_EQ(list.Nearest(ShapeOf(256, 64), 1), (Found{{2, 0}}));
  EXPECT_EQ(list.Nearest(ShapeOf(256, 64), 2), (Found{{1, 1}, {2, 0}, {3, 1}}));
  EXPECT_EQ(list.Nearest(ShapeOf(256, 64), 9), (Found{{0, 4}, {1, 1}, {2, 0}, {3, 1}, {4, 2}}));
  EXPECT_EQ(LogShapeList().Nearest(ShapeOf(256, 64), 9), Found());
}

}  // namespace
}  // namespace warptune
