#include "tuner/measure/race.h"

#include <gmock/gmock.h>

#include "tests/tuner/scripted_evaluator.h"
#include "tuner/measure/heat.h"

namespace warptune {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;
using Call = ScriptedEvaluator::Call;

TEST(NeedsAnotherRound, CountsRoundsAndTime) {
  EXPECT_TRUE(NeedsAnotherRound(3, 3, 1e3));
  EXPECT_FALSE(NeedsAnotherRound(4, 4, 3));
  EXPECT_TRUE(NeedsAnotherRound(23, 23, 2.9));
  EXPECT_FALSE(NeedsAnotherRound(24, 24, 0));
  EXPECT_TRUE(NeedsAnotherRound(47, 23, 0));
  EXPECT_FALSE(NeedsAnotherRound(48, 23, 0));
}

TEST(NeedsAnotherRound, WaitsLongerOnlyIfTheDeviceIsSometimesQuiet) {
  EXPECT_TRUE(NeedsAnotherRound(10, 2, 5));
  EXPECT_FALSE(NeedsAnotherRound(10, 2, 6));
  EXPECT_FALSE(NeedsAnotherRound(10, 0, 5));
}

class RaceTest : public testing::Test {
 protected:
  // Races 0, 1 and 2, and gives the winner.
  int Winner(const std::optional<Point>& incumbent = {}) {
    race_ = RunRace(line_.space, evaluator_, {At(0), At(1), At(2)}, incumbent,
                    [&](const Point& point, const auto&) { dropped_.push_back(point.digits[0]); });
    return race_.entrants().empty() ? -1 : ValueOf(race_.entrants(0).candidate());
  }

  Line line_{3};
  ScriptedEvaluator evaluator_;
  v1::Race race_;
  std::vector<int> dropped_;
};

TEST_F(RaceTest, VerifiesAllAndStartsEachRoundWithAnother) {
  evaluator_.script = [](const Call& call) { return Timed(10 - call.v); };
  evaluator_.lap_s = 1;
  EXPECT_EQ(Winner(), 2);
  EXPECT_THAT(evaluator_.calls[Call::kVerify], ElementsAre(0, 1, 2));
  EXPECT_THAT(evaluator_.calls[Call::kLap], ElementsAre(0, 1, 2, 1, 2, 0, 2, 0, 1, 0, 1, 2));
  for (const auto& entrant : race_.entrants()) {
    EXPECT_EQ(entrant.timing().median_us(), 10 - ValueOf(entrant.candidate()));
    EXPECT_EQ(entrant.is_default(), ValueOf(entrant.candidate()) == 0);
  }
}

TEST_F(RaceTest, ANarrowLeadDisplacesNeitherTheIncumbentNorTheDefault) {
  evaluator_.script = [](const Call& call) { return Timed(100 - 0.7 * call.v); };
  EXPECT_EQ(Winner(), 0);
  EXPECT_EQ(Winner(At(1)), 1);
}

TEST_F(RaceTest, DropsThoseThatFail) {
  evaluator_.script = [](const Call& call) {
    const bool fails = call.kind == Call::kVerify ? call.v == 2 : call.v == 1 && call.earlier == 5;
    return fails ? Failing(v1::Failure::CRASH) : Timed(10 - call.v);
  };
  EXPECT_EQ(Winner(At(1)), 0);
  EXPECT_THAT(dropped_, ElementsAre(2, 1));
  EXPECT_THAT(race_.entrants(), SizeIs(1));

  evaluator_.script = [](const Call&) { return Failing(v1::Failure::CRASH); };
  EXPECT_EQ(Winner(), -1);
}

TEST_F(RaceTest, LeavesOutDisturbedRoundsAndMarksThem) {
  evaluator_.script = [](const Call& call) {
    const bool contended = call.v == 2 && call.earlier % 3 != 0;
    return Timed(contended ? 50 : 10 - call.v, contended);
  };
  EXPECT_EQ(Winner(), 2);
  const v1::Timing& timing = race_.entrants(0).timing();
  EXPECT_EQ(timing.median_us(), 8);
  EXPECT_EQ(timing.samples(), 16);
  EXPECT_EQ(timing.contended_samples(), 32 * 3);
}

TEST_F(RaceTest, WithNoCleanRoundEachEntrantsCleanLapsCount) {
  evaluator_.script = [](const Call& call) {
    const bool contended = call.earlier != call.v;
    return Timed(contended ? 50 + call.v : 10 - call.v, contended);
  };
  EXPECT_EQ(Winner(), 2);
  EXPECT_EQ(race_.entrants(0).timing().median_us(), 8);
}

TEST_F(RaceTest, EmulatedTimesAreTakenOnce) {
  evaluator_.script = [](const Call& call) { return Timed(10 - call.v); };
  evaluator_.is_emulated = true;
  EXPECT_THAT(RunHeat(evaluator_, At(0), {At(1)}), IsEmpty());
  EXPECT_EQ(Winner(), 2);
  EXPECT_THAT(evaluator_.calls[Call::kLap], SizeIs(3));
}

TEST(RunnersUp, AreWithinReachOrWereDisturbed) {
  std::map<Point, v1::Trial> trials;
  std::vector<Point> ranking;
  for (const Evaluation& each : {Timed(10), Timed(11), Timed(17), Timed(18), Timed(30, true)}) {
    *trials[ranking.emplace_back(At(ranking.size()))].mutable_timing() = each.timing;
  }
  EXPECT_THAT(RunnersUp(ranking, {At(0), At(1)}, trials), ElementsAre(At(4), At(2)));
}

class HeatTest : public testing::Test {
 protected:
  // 0 leads, and 1 to 20 are the runners-up.
  std::vector<Point> Promoted() {
    std::vector<Point> runners_up;
    for (uint32_t v = 1; v <= 20; ++v) runners_up.push_back(At(v));
    return RunHeat(evaluator_, At(0), runners_up);
  }

  ScriptedEvaluator evaluator_;
};

TEST_F(HeatTest, PromotesTheBestThreeThatNeedNoCompilingAndDoNotFail) {
  evaluator_.script = [](const Call& call) {
    return call.v == 19 ? Failing(v1::Failure::CRASH) : Timed(100 - call.v);
  };
  evaluator_.uncached = {At(20)};
  EXPECT_THAT(Promoted(), ElementsAre(At(18), At(17), At(16)));
  const std::vector<int>& laps = evaluator_.calls[Call::kLap];
  EXPECT_EQ(std::ranges::count(laps, 18), 8);
  EXPECT_EQ(std::ranges::count(laps, 1), 2);
  EXPECT_EQ(std::ranges::count(laps, 20), 0);
}

TEST_F(HeatTest, JudgesEachByItsBestLapAgainstTheLeaders) {
  evaluator_.script = [](const Call& call) {
    return Timed(call.v == 7 && call.earlier == 1 ? 9 : 10 + call.v);
  };
  EXPECT_THAT(Promoted(), ElementsAre(At(7)));
}

TEST_F(HeatTest, EndsWhenItsTimeIsSpent) {
  evaluator_.script = [](const Call& call) { return Timed(100 - call.v); };
  evaluator_.lap_s = 0.75;
  EXPECT_THAT(Promoted(), ElementsAre(At(2), At(1)));
  EXPECT_THAT(evaluator_.calls[Call::kLap], ElementsAre(0, 1, 2));
}

}  // namespace
}  // namespace warptune
