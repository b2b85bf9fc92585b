#include "tuner/search/strategy.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "tests/errors.h"
#include "tuner/search/model_search.h"
#include "tuner/search/resources.h"

namespace warptune {
namespace {

using Landscape = std::function<std::optional<double>(const Point&)>;

// Each kernel has three parameters of `side` values. All of them are powers of two, so only the
// times can guide a search.
std::shared_ptr<ListedDomain> Cube(uint32_t side, uint32_t kernels = 1) {
  Axis axis;
  for (uint32_t i = 0; i < side; ++i) axis.emplace_back(std::exp2(i));
  auto domain = std::make_shared<ListedDomain>(std::vector<Axes>(kernels, Axes(3, axis)));
  for (uint32_t kernel = 0; kernel < kernels; ++kernel) {
    for (uint32_t i = 0; i < side * side * side; ++i) {
      domain->Add(kernel, {i / side / side, i / side % side, i % side});
    }
  }
  return domain;
}

// 100 at its bottom, (3, 11, 7).
std::optional<double> Bowl(const Point& point) {
  return 100 + std::pow(point.digits[0] - 3.0, 2) * 3 + std::pow(point.digits[1] - 11.0, 2) * 2 +
         std::pow(point.digits[2] - 7.0, 2) * 4;
}

std::vector<Point> Drive(Strategy& strategy, const Landscape& time_of, size_t budget,
                         size_t batch = 1) {
  std::vector<Point> points;
  for (size_t observed = 0; observed < budget; ++observed) {
    while (points.size() < std::min(observed + batch, budget)) {
      const std::optional<Point> point = strategy.Suggest();
      if (!point) break;
      points.push_back(*point);
    }
    if (observed == points.size()) break;
    strategy.Observe(points[observed], time_of(points[observed]));
  }
  return points;
}

double MeanBest(const std::string& name, const std::shared_ptr<const Domain>& domain,
                const Landscape& time_of, size_t budget, const Hints& hints = {},
                size_t batch = 1) {
  constexpr int kSeeds = 5;
  double sum = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    double best = INFINITY;
    for (const Point& point :
         Drive(*MakeStrategy(name, domain, seed, hints), time_of, budget, batch)) {
      best = std::min(best, time_of(point).value_or(INFINITY));
    }
    sum += best;
  }
  return sum / kSeeds;
}

Prior PriorFrom(const Landscape& time_of) {
  Prior prior;
  for (const Point& point : Drive(*MakeStrategy("auto", Cube(16), 99), time_of, 60)) {
    prior.push_back({point, time_of(point)});
  }
  return prior;
}

TEST(StrategyTest, EachSuggestsEveryPointOnceAndThenNothing) {
  for (const char* name : {"auto", "exhaustive", "random"}) {
    for (const uint32_t side : {2, 4}) {
      const auto strategy = MakeStrategy(name, Cube(side), 1);
      const std::vector<Point> points = Drive(*strategy, Bowl, 1000, 3);
      EXPECT_EQ(points.size(), side * side * side) << name;
      EXPECT_EQ(std::set<Point>(points.begin(), points.end()).size(), points.size()) << name;
      EXPECT_EQ(strategy->remaining(), 0) << name;
    }
  }
  EXPECT_ERROR(MakeStrategy("randum", Cube(2), 0), "did you mean 'random'");
}

TEST(StrategyTest, ASeedRepeatsItsSearch) {
  const auto run = [](uint64_t seed) {
    return Drive(*MakeStrategy("auto", Cube(16), seed), Bowl, 30, 4);
  };
  EXPECT_EQ(run(7), run(7));
  EXPECT_NE(run(7), run(8));
}

TEST(StrategyTest, TheModelFindsWhatChanceDoesNot) {
  EXPECT_LT(MeanBest("auto", Cube(16), Bowl, 40), 102);
  EXPECT_LT(MeanBest("auto", Cube(16), Bowl, 56, {}, /*batch=*/8), 103);
  EXPECT_GT(MeanBest("random", Cube(16), Bowl, 40), 110);
}

TEST(StrategyTest, LearnsWhereConfigurationsFail) {
  const Landscape cliff = [](const Point& p) { return p.digits[0] > 4 ? std::nullopt : Bowl(p); };
  EXPECT_LT(MeanBest("auto", Cube(16), cliff, 60), 104);
  const Landscape hopeless = [](const Point&) { return std::nullopt; };
  const auto strategy = MakeStrategy("auto", Cube(16), 0);
  EXPECT_EQ(Drive(*strategy, hopeless, 80).size(), 80);
  EXPECT_FALSE(strategy->converged());
}

TEST(StrategyTest, FindsTheFastestOfSeveralKernels) {
  const Landscape second = [](const Point& p) { return *Bowl(p) * (p.kernel == 1 ? 1 : 2); };
  EXPECT_LT(MeanBest("auto", Cube(16, 3), second, 70), 105);
}

TEST(StrategyTest, ReturnsToAKernelThatMayOnlyHaveMetASlowMoment) {
  const auto trials_of_second = [](double behind) {
    const Landscape time_of = [&](const Point& p) {
      return (p.kernel ? behind : 1) * (1e5 + *Bowl(p));
    };
    const auto points = Drive(*MakeStrategy("auto", Cube(16, 2), 0), time_of, 90);
    return std::ranges::count(points, 1, &Point::kernel);
  };
  EXPECT_GE(trials_of_second(1.5), 20);
  EXPECT_LE(trials_of_second(3), 12);
}

TEST(StrategyTest, APriorSavesTrialsAndAMisleadingOneCostsFew) {
  const Landscape similar = [](const Point& p) { return *Bowl(p) * 7 + p.digits[0] * 25; };
  const Landscape opposite = [](const Point& p) { return 1e6 / *Bowl(p); };
  EXPECT_LT(MeanBest("auto", Cube(16), Bowl, 5, {{PriorFrom(similar)}}), 104);
  EXPECT_LT(MeanBest("auto", Cube(16), Bowl, 50, {{PriorFrom(opposite)}}), 103);
}

TEST(StrategyTest, OpensWithPreferredValues) {
  const auto domain = std::make_shared<ListedDomain>(std::vector(1, Axes(2, {1, 3, 5, 6, 8})));
  for (uint32_t i = 0; i < 25; ++i) domain->Add(0, {i / 5, i % 5});
  const auto count_ends = [&](ValuePreference preference) {
    const auto strategy = MakeModelSearch(domain, 0, {.preference = preference});
    std::ptrdiff_t ends = 0;
    for (int i = 0; i < 4; ++i) {
      ends += std::ranges::count_if(strategy->Suggest()->digits, [](auto d) { return d % 4 == 0; });
    }
    return ends;
  };
  EXPECT_EQ(count_ends(ValuePreference::kPowersOfTwo), 8);
  EXPECT_EQ(count_ends(ValuePreference::kMiddleValues), 0);
}

TEST(StrategyTest, PrefersWhatIsCompiled) {
  const auto is_compiled = [](const Point& p) {
    return (p.digits[0] + p.digits[1] + p.digits[2]) % 4 == 0;
  };
  const auto compiled_among = [&](const Hints& hints) {
    return std::ranges::count_if(Drive(*MakeStrategy("auto", Cube(16), 0, hints), Bowl, 40),
                                 is_compiled);
  };
  EXPECT_GE(compiled_among({.is_compiled = is_compiled}), compiled_among({}) + 8);
  EXPECT_LT(MeanBest("auto", Cube(16), Bowl, 50, {.is_compiled = is_compiled}), 103);
}

TEST(StrategyTest, ConvergesOnlyLongAfterItsLastGain) {
  const auto strategy = MakeStrategy("auto", Cube(16), 0);
  Drive(*strategy, Bowl, 50);
  EXPECT_FALSE(strategy->converged());
  Drive(*strategy, Bowl, 70);
  EXPECT_TRUE(strategy->converged());
}

TEST(StrategyTest, AColdSearchFinishesWhatLittleIsLeft) {
  const auto strategy = MakeStrategy("auto", Cube(5), 0);
  Drive(*strategy, Bowl, 120);
  EXPECT_FALSE(strategy->converged());
}

TEST(ResourcesTest, RefusesOnlyWhatCannotLaunch) {
  const std::string log =
      "ptxas info    : Compiling entry function '_Z4tilePf' for 'sm_80'\n"
      "ptxas info    : Used 65 registers, used 1 barriers, 4096 bytes smem, 360 bytes cmem[0]\n"
      "ptxas info    : Compiling entry function 'sum' for 'sm_80'\n"
      "ptxas info    : Used 64 registers\n";
  v1::Device device;
  device.set_shared_bytes(10'000);
  const Resources tile = *Resources::Reported(log, "tile"), sum = *Resources::Reported(log, "sum");
  EXPECT_FALSE(Resources::Reported(log, "su"));
  EXPECT_FALSE(WhyHopeless(sum, {.block = {1024, 1, 1}, .shared_bytes = 10'000}, device));
  EXPECT_FALSE(WhyHopeless(tile, {.block = {896, 1, 1}}, device));
  EXPECT_THAT(*WhyHopeless(tile, {.block = {32, 29, 1}}, device),
              testing::HasSubstr("65 registers"));
  EXPECT_THAT(*WhyHopeless(tile, {.shared_bytes = 6000}, device), testing::HasSubstr("4096 bytes"));
}

}  // namespace
}  // namespace warptune
