#include "server/lookup/plan_cache.h"

#include <gmock/gmock.h>

#include <set>

#include "runtime/cpu/info.h"

namespace warptune {
namespace {

Problem ProblemOf(std::shared_ptr<const Template> source, const std::vector<int64_t>& sizes,
                  const std::string& dtype = "f32") {
  v1::Query query;
  query.mutable_dimensions()->Add(sizes.begin(), sizes.end());
  query.set_dtype(dtype);
  return {std::move(source), query, DescribeCpu()};
}

std::shared_ptr<const Template> Loaded(const std::string& name) {
  return std::make_shared<const Template>(LoadTemplate(name));
}

TEST(PlanCache, GivesWhatThePlannerWouldAndKeepsIt) {
  Random random(1);
  PlanCache cache;
  std::set<std::shared_ptr<const Planned>> distinct;
  size_t asked = 0;
  for (const auto& source : {Loaded("gemm"), Loaded("softmax"), Loaded("reduce")}) {
    for (int round = 0; round < 30; ++round) {
      std::vector<int64_t> sizes(source->name == "gemm" ? 3 : 2);
      for (int64_t& size : sizes) size = 1 + random.Below(uint64_t{8} << random.Below(10));
      const Problem problem = ProblemOf(source, sizes, round % 3 == 0 ? "bf16" : "f32");
      const Space space(problem);
      for (const Point& point : space.KernelDefaults()) {
        const auto kept = cache.OfPoint(space, point);
        ASSERT_EQ(kept->plan.DebugString(), PlanPoint(space, point).plan.DebugString());
        distinct.insert(kept);
        ++asked;
      }
      ASSERT_EQ(cache.OfReference(problem)->plan.DebugString(),
                PlanReference(problem).plan.DebugString());
    }
  }
  EXPECT_LT(distinct.size(), asked * 3 / 4);
}

TEST(PlanCache, LeavesAnotherShapesFaultToThePlanner) {
  const auto source = Loaded(WARPTUNE_ROOT "/tests/data/total");
  PlanCache cache;
  cache.OfReference(ProblemOf(source, {8}));
  EXPECT_THAT([&] { cache.OfReference(ProblemOf(source, {int64_t{1} << 31})); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("template.toml:")));
}

TEST(PlanCache, ForgetsATemplateThatIsLoadedAgain) {
  PlanCache cache;
  const auto source = Loaded("softmax");
  const auto first = cache.OfReference(ProblemOf(source, {8, 8}));
  EXPECT_EQ(cache.OfReference(ProblemOf(source, {9, 70})), first);
  EXPECT_NE(cache.OfReference(ProblemOf(Loaded("softmax"), {8, 8})), first);
}

}  // namespace
}  // namespace warptune
