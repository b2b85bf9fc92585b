#include "tuner/measure/session.h"

#include <gmock/gmock.h>

#include "tests/tuner/scripted_evaluator.h"

namespace warptune {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;
using Call = ScriptedEvaluator::Call;
using Extent = v1::SearchExtent;

// Sessions on one problem, each of which has the facts of those before it as its history.
class SessionTest : public testing::Test {
 protected:
  SessionTest() {
    usual_.set_time_s(30);
    evaluator_.script = [](const Call& call) { return Timed(100 + 10 * std::abs(call.v - 7)); };
  }

  // Gives the winner.
  int Tune(const std::string& strategy, int size) {
    const Line line(size);
    const auto record = [&](const v1::Fact& fact) {
      if (fact.has_trial()) history_.trials.push_back(fact.trial());
      if (fact.has_quarantine()) history_.quarantines.push_back(fact.quarantine());
      if (fact.has_race()) history_.search = history_.race.emplace(fact.race()).search();
    };
    evaluator_.BuildAll({});
    evaluator_.calls.clear();
    const v1::Race race =
        RunSession(line.space, *MakeStrategy(strategy, line.space.ToDomain(), request_.seed()),
                   evaluator_, request_, usual_, History(history_),
                   {record, [&](const v1::Progress& progress) { progress_ = progress; }});
    return ValueOf(race.entrants(0).candidate());
  }

  const std::vector<int>& trials() { return evaluator_.calls[Call::kTrial]; }

  ScriptedEvaluator evaluator_;
  v1::TuneRequest request_, usual_;
  History history_;
  v1::Progress progress_;
};

TEST_F(SessionTest, OpensWithTheDefaultAndTriesEachPointOnce) {
  EXPECT_EQ(Tune("random", 20), 7);
  EXPECT_EQ(trials().front(), 0);
  EXPECT_THAT(trials(), SizeIs(20));
  EXPECT_THAT(std::set(trials().begin(), trials().end()), SizeIs(20));
  EXPECT_THAT(evaluator_.calls[Call::kVerify], ElementsAre(7, 6, 8, 5, 0));
  EXPECT_EQ(progress_.phase(), "done");
}

TEST_F(SessionTest, ABudgetCountsWhatIsKnown) {
  request_.set_budget(3);
  EXPECT_EQ(Tune("exhaustive", 20), 2);
  EXPECT_EQ(Tune("exhaustive", 20), 2);
  EXPECT_THAT(evaluator_.calls, IsEmpty());
  request_.set_budget(5);
  EXPECT_EQ(Tune("exhaustive", 20), 4);
  EXPECT_THAT(trials(), ElementsAre(3, 4));
  EXPECT_EQ(progress_.reused(), 3);
}

TEST_F(SessionTest, TheTimeLimitRunsOnTheEvaluatorsClock) {
  request_.set_time_s(2.5);
  Tune("exhaustive", 20);
  EXPECT_THAT(trials(), ElementsAre(0, 1, 2));
}

TEST_F(SessionTest, AModelChoosesLateAndStopsByItself) {
  evaluator_.script = [](const Call& call) { return Timed(call.v == 0 ? 200 : 100); };
  EXPECT_NE(Tune("auto", 500), 0);
  EXPECT_EQ(evaluator_.longest_queue, 1);
  EXPECT_TRUE(progress_.converged());
  EXPECT_EQ(history_.search.stage(), Extent::FINISHED);
  EXPECT_LT(trials().size(), 250);
}

TEST_F(SessionTest, WithASeedTheOrderOfTheBuildsDoesNotMatter) {
  request_.set_seed(3);
  request_.set_budget(15);
  Tune("auto", 100);
  const std::vector<int> first = trials();
  history_ = {};
  evaluator_.newest_first = true;
  Tune("auto", 100);
  EXPECT_EQ(trials(), first);
}

TEST_F(SessionTest, TheHeatRescuesOneWhoseTrialMetASlowMoment) {
  evaluator_.script = [](const Call& call) {
    return Timed(call.v == 9 && call.kind == Call::kLap ? 80 : 100 + call.v);
  };
  EXPECT_EQ(Tune("exhaustive", 10), 9);
}

TEST_F(SessionTest, IfAllFinalistsGoWrongTheyAreQuarantinedAndTheNextRace) {
  evaluator_.script = [](const Call& call) {
    const bool wrong = call.kind == Call::kVerify && call.v < 4;
    return wrong ? Failing(v1::Failure::WRONG_RESULT) : Timed(100 + 10 * call.v);
  };
  EXPECT_EQ(Tune("exhaustive", 10), 4);
  EXPECT_THAT(history_.quarantines, SizeIs(4));
}

TEST_F(SessionTest, OnlyFailuresThatStillHoldAreReused) {
  evaluator_.script = [](const Call& call) {
    if (call.v == 0) return Timed(100);
    return Failing(call.v == 1 ? v1::Failure::CRASH : v1::Failure::OUT_OF_MEMORY);
  };
  Tune("exhaustive", 3);
  Tune("exhaustive", 3);
  EXPECT_THAT(trials(), ElementsAre(2));
}

TEST_F(SessionTest, FailsIfNothingIsValid) {
  evaluator_.script = [](const Call&) { return Failing(v1::Failure::CRASH); };
  EXPECT_THROW(Tune("exhaustive", 3), Error);
  EXPECT_FALSE(history_.race);
}

TEST_F(SessionTest, EachRunAddsToTheSearchEvenIfItFindsNothing) {
  request_.set_time_s(12);
  for (const auto stage : {Extent::BEGUN, Extent::BEGUN, Extent::USUAL}) {
    const Extent before = history_.search;
    EXPECT_EQ(Tune("exhaustive", 40), 7);
    EXPECT_EQ(history_.search.stage(), stage);
    EXPECT_EQ(history_.search.tried(), before.tried() + 12);
    EXPECT_NEAR(history_.search.time_s(), before.time_s() + 12, 1e-6);
    EXPECT_EQ(progress_.unfinished(), stage == Extent::BEGUN);
  }
  Tune("exhaustive", 40);
  EXPECT_EQ(history_.search.stage(), Extent::FINISHED);
  Tune("exhaustive", 40);
  EXPECT_THAT(evaluator_.calls, IsEmpty());
}

TEST_F(SessionTest, TimeThatBoughtOnlyAFewTrialsIsNotTheUsualSearch) {
  request_ = usual_;
  evaluator_.trial_s = 100;
  for (int run = 1; run <= 10; ++run) {
    Tune("exhaustive", 40);
    EXPECT_EQ(history_.search.stage(), run < 10 ? Extent::BEGUN : Extent::USUAL);
  }
}

TEST_F(SessionTest, PointsThatWereOnlyQueuedAreStillToTry) {
  request_.set_time_s(0.5);
  Tune("random", 3);
  EXPECT_EQ(history_.search.stage(), Extent::BEGUN);
}

TEST_F(SessionTest, ABudgetThatMeetsTheEndOfTheSpaceFinishesIt) {
  request_.set_budget(3);
  Tune("random", 3);
  EXPECT_EQ(history_.search.stage(), Extent::FINISHED);
}

TEST_F(SessionTest, RacingAgainSearchesOnlyIfThePastWinnerFails) {
  Tune("exhaustive", 20);
  for (const auto& entrant : history_.race->entrants()) {
    history_.past_contenders.push_back(entrant.candidate());
  }
  request_.set_retune(true);
  EXPECT_EQ(Tune("exhaustive", 20), 7);
  EXPECT_THAT(trials(), ElementsAre(7, 6, 8, 5, 0));
  EXPECT_EQ(history_.search.tried(), 20);

  evaluator_.script = [](const Call& call) {
    return call.v == 7 ? Failing(v1::Failure::CRASH) : Timed(200 - 5 * call.v);
  };
  EXPECT_EQ(Tune("exhaustive", 20), 19);
  EXPECT_THAT(history_.quarantines, SizeIs(1));
}

}  // namespace
}  // namespace warptune
