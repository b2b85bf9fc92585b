#include "tuner/measure/majority.h"

#include <gtest/gtest.h>

#include <set>

namespace warptune {
namespace {

// Each voter's output is a letter. '!' crashes.
struct Election {
  explicit Election(std::string outputs, bool first_breaks_ties = false,
                    std::optional<Point> elected = {})
      : outputs(std::move(outputs)),
        majority({Voters(), std::move(elected)}, first_breaks_ties,
                 {[](const auto&) {}, [this](const Point& point) { return Run(point, true); },
                  [this](const Point& point) { return Run(point, false); }}) {}

  std::vector<Point> Voters() const {
    std::vector<Point> voters;
    voters.reserve(outputs.size());
    for (uint32_t i = 0; i < outputs.size(); ++i) voters.push_back({0, {i}});
    return voters;
  }

  std::optional<v1::Failure> Run(const Point& point, bool learn) {
    const char output = outputs[point.digits[0]];
    EXPECT_TRUE(ran.insert(point).second || output != '!') << "a crash was repeated";
    if (learn) learnt = output;
    if (output == learnt && output != '!') return std::nullopt;
    v1::Failure failure;
    failure.set_kind(output == '!' ? v1::Failure::CRASH : v1::Failure::WRONG_RESULT);
    return failure;
  }

  char Right() { return majority.Settle() == Majority::Verdict::kNone ? '?' : learnt; }

  std::string outputs;
  Majority majority;
  std::set<Point> ran;
  char learnt = 0;
};

TEST(Majority, FindsTheOutputsThatMostGive) {
  for (const char* outputs :
       {"aa", "baa", "bbaaa", "!b!aa", "bcdaa", "bbbaaaaaaaa", "bbbbabababaaaaaaaaaaa"}) {
    EXPECT_EQ(Election(outputs).Right(), 'a') << outputs;
  }
}

TEST(Majority, OutputsThatDependOnTheConfigurationHaveNone) {
  for (const char* outputs : {"", "a", "!!", "ab", "aabb", "aaabbcc", "abcdefghijklmnop"}) {
    EXPECT_EQ(Election(outputs).Right(), '?') << outputs;
  }
}

TEST(Majority, TheFirstSoundVoterCanBreakATie) {
  Election election("!abb!a", true);
  EXPECT_EQ(election.Right(), 'a');
  EXPECT_EQ(election.majority.Settle(), Majority::Verdict::kFirstVoters);
}

TEST(Majority, OneThatWonAWiderVoteDecidesAloneUnlessItFails) {
  Election election("bbab", false, Point{0, {2}});
  EXPECT_EQ(election.Right(), 'a');
  EXPECT_FALSE(election.majority.Doubt());
  EXPECT_EQ(election.ran.size(), 1);
  EXPECT_EQ(Election("bb!a", false, Point{0, {2}}).Right(), 'b');
}

TEST(Majority, AFewWhoAgreeAreEnoughUntilOneDoesNot) {
  Election election("bbbbbaaaaaaaaaa");
  EXPECT_EQ(election.Right(), 'b');
  EXPECT_EQ(election.ran.size(), 5);
  EXPECT_TRUE(election.majority.Doubt());
  EXPECT_EQ(election.Right(), 'a');
  EXPECT_FALSE(election.majority.Doubt());
}

}  // namespace
}  // namespace warptune
