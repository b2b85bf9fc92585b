#include "server/standings.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "base/random.h"
#include "server/jobs/rematch.h"

namespace warptune {
namespace {

using Times = std::vector<std::pair<std::string, double>>;

// "a3" is the third fact of node "a".
v1::FactId Id(const std::string& name) {
  v1::FactId id;
  id.set_origin(name.substr(0, 1));
  id.set_sequence(std::stoi(name.substr(1)));
  return id;
}

v1::Candidate Named(const std::string& kernel) {
  v1::Candidate candidate;
  candidate.set_kernel(kernel);
  return candidate;
}

v1::Timing Took(double time_us, uint32_t contended_samples = 0) {
  v1::Timing timing;
  timing.set_median_us(time_us);
  timing.set_min_us(time_us);
  timing.set_samples(24);
  timing.set_contended_samples(contended_samples);
  return timing;
}

v1::Fact NewFact(const std::string& id) {
  v1::Fact fact;
  *fact.mutable_id() = Id(id);
  return fact;
}

// The winner is the first, and the default the last.
v1::Fact Race(const std::string& id, const Times& times,
              const std::vector<std::string>& supersedes = {}) {
  v1::Fact fact = NewFact(id);
  for (const auto& each : times) {
    v1::Race::Entrant& entrant = *fact.mutable_race()->add_entrants();
    *entrant.mutable_candidate() = Named(each.first);
    *entrant.mutable_timing() = Took(each.second);
    entrant.set_is_default(&each == &times.back());
  }
  for (const std::string& older : supersedes) *fact.mutable_race()->add_supersedes() = Id(older);
  return fact;
}

v1::Fact Trial(const std::string& id, const std::string& kernel, const v1::Timing& timing) {
  v1::Fact fact = NewFact(id);
  *fact.mutable_trial()->mutable_candidate() = Named(kernel);
  *fact.mutable_trial()->mutable_timing() = timing;
  return fact;
}

v1::Fact Trial(const std::string& id, const std::string& kernel, v1::Failure::Kind failure) {
  v1::Fact fact = Trial(id, kernel, Took(1));
  fact.mutable_trial()->mutable_failure()->set_kind(failure);
  return fact;
}

v1::Fact Quarantine(const std::string& id, const std::string& kernel) {
  v1::Fact fact = NewFact(id);
  *fact.mutable_quarantine()->mutable_candidate() = Named(kernel);
  return fact;
}

v1::Fact Pass(const std::string& id, const std::string& kernel,
              const std::vector<std::string>& disputes = {}) {
  v1::Fact fact = NewFact(id);
  *fact.mutable_verification()->mutable_candidate() = Named(kernel);
  for (const std::string& each : disputes) *fact.mutable_verification()->add_disputes() = Id(each);
  return fact;
}

// Such as "x", "x, stale" or "none, check x".
std::string Outcome(const Standings& standings, const std::string& illegal = "") {
  const Standings::Decision decision =
      standings.Decide([&](const auto& one) { return one.kernel() != illegal; });
  return (decision.race == nullptr ? "none" : WinnerOf(*decision.race).kernel()) +
         (decision.stale ? ", stale" : "") + (decision.set_aside.empty() ? "" : ", set aside") +
         (decision.check ? ", check " + decision.check->candidate.kernel() : "");
}

// The same in every order of the facts, or the test fails.
std::string OutcomeOn(const Observer& observer, const std::vector<v1::Fact>& facts,
                      const std::string& illegal = "") {
  std::vector<size_t> order(facts.size());
  for (size_t i = 0; i < order.size(); ++i) order[i] = i;
  std::set<std::string> outcomes;
  do {
    std::vector<v1::Fact> shuffled;
    shuffled.reserve(order.size());
    for (const size_t i : order) shuffled.push_back(facts[i]);
    outcomes.insert(Outcome(Standings(shuffled, observer), illegal));
  } while (std::ranges::next_permutation(order).found);
  EXPECT_EQ(outcomes.size(), 1);
  return *outcomes.begin();
}

// On a node that made none of them.
std::string WinnerAmong(const std::vector<v1::Fact>& facts, const std::string& illegal = "") {
  const std::string outcome = OutcomeOn({"z"}, facts, illegal);
  return outcome.substr(0, outcome.find(','));
}

std::string ListedOn(const Observer& observer, const std::vector<v1::Fact>& facts) {
  return Standings(facts, observer).StoredResult({}).value().candidate().kernel();
}

TEST(Standings, ALaterRaceWinsWhateverItsTimes) {
  EXPECT_EQ(WinnerAmong({Race("a1", {{"old", 1}, {"d", 9}}),
                         Race("b1", {{"new", 5}, {"old", 6}, {"d", 6}}, {"a1"})}),
            "new");
}

TEST(Standings, ARaceDisplacesOnlyWhatItHasBeaten) {
  std::vector<v1::Fact> facts = {Race("a1", {{"x", 1}}), Race("b1", {{"y", 6}, {"d", 60}}, {"a1"})};
  EXPECT_EQ(OutcomeOn({"a"}, facts), "x");
  EXPECT_EQ(WinnerAmong(facts), "x");
  EXPECT_EQ(OutcomeOn({"b"}, facts, "x"), "y");
  EXPECT_EQ(ListedOn({"a"}, facts), "x");
  EXPECT_EQ(ListedOn({"b"}, facts), "y");

  // Nobody has to beat the race that displaced nothing.
  facts.push_back(Race("a2", {{"w", 1}, {"x", 2}}, {"b1"}));
  EXPECT_EQ(WinnerAmong(facts), "w");
}

TEST(Standings, AWinnerThatMisbehavedNeedNotBeBeaten) {
  const auto winner_after = [](v1::Failure::Kind failure) {
    return WinnerAmong(
        {Race("a1", {{"x", 1}}), Trial("b1", "x", failure), Race("b2", {{"y", 6}}, {"a1"})});
  };
  EXPECT_EQ(winner_after(v1::Failure::WRONG_RESULT), "y");
  EXPECT_EQ(winner_after(v1::Failure::COMPILE_ERROR), "x");
}

TEST(Standings, ConcurrentRacesGoByWhoBeatWhomAndThenByGain) {
  const v1::Fact gain = Race("b1", {{"y", 10}, {"d", 30}});
  EXPECT_EQ(WinnerAmong({Race("a1", {{"x", 1}, {"d", 2}}), gain}), "y");
  EXPECT_EQ(WinnerAmong({Race("a1", {{"x", 1}, {"y", 2}}), gain}), "x");
  EXPECT_NE(WinnerAmong({Race("a1", {{"x", 1}, {"d", 3}}), gain}), "none");
}

TEST(Standings, AnIllegalOrQuarantinedWinnerGivesWay) {
  std::vector<v1::Fact> facts = {Race("a1", {{"x", 2}}), Race("a2", {{"y", 1}, {"x", 2}}, {"a1"})};
  EXPECT_EQ(WinnerAmong(facts, "y"), "x");
  facts.push_back(Quarantine("b1", "y"));
  EXPECT_EQ(WinnerAmong(facts), "x");
  EXPECT_EQ(WinnerAmong(facts, "x"), "none");
}

TEST(Standings, BeatingReachesThroughRacesThatDoNotCount) {
  const std::vector<v1::Fact> facts = {Race("a1", {{"x", 1}, {"d", 9}}),
                                       Race("a2", {{"y", 1}, {"x", 2}}, {"a1"}),
                                       Race("a3", {{"w", 1}, {"y", 2}}, {"a2"})};
  EXPECT_EQ(WinnerAmong(facts, "y"), "w");
  ASSERT_EQ(Standings(facts).Heads().size(), 1);
  EXPECT_EQ(Standings(facts).Heads()[0].sequence(), 3);
}

TEST(Standings, RacesThatShareAnIdAreAllSupersededAndACycleStillHasAWinner) {
  EXPECT_EQ(WinnerAmong({Race("a1", {{"x", 1}, {"d", 3}}), Race("a1", {{"y", 1}, {"d", 2}}),
                         Race("a2", {{"w", 1}, {"x", 1.1}}, {"a1"})}),
            "w");
  EXPECT_NE(WinnerAmong({Race("a1", {{"x", 1}}, {"b1"}), Race("b1", {{"y", 1}}, {"a1"})}), "none");
}

TEST(Standings, ANodesLastWordOnAWinnerDecidesForItAlone) {
  const std::vector<v1::Fact> facts = {Race("a1", {{"x", 1}}),
                                       Trial("a2", "x", v1::Failure::WRONG_RESULT),
                                       Trial("b1", "x", v1::Failure::COMPILE_ERROR),
                                       Trial("c1", "x", v1::Failure::CRASH), Pass("c2", "x")};
  EXPECT_EQ(OutcomeOn({"a"}, facts), "none");
  EXPECT_EQ(OutcomeOn({"b"}, facts), "none");
  EXPECT_EQ(OutcomeOn({"c"}, facts), "x");
  EXPECT_EQ(OutcomeOn({"z"}, facts), "x, check x");

  std::vector<v1::Fact> hung = {Race("a1", {{"x", 1}}), Trial("a2", "x", v1::Failure::TIMEOUT)};
  EXPECT_EQ(OutcomeOn({"a"}, hung), "x");
  hung.push_back(Race("a3", {{"y", 2}}, {"a1"}));
  EXPECT_EQ(OutcomeOn({"a"}, hung), "y");
}

TEST(Standings, AClaimThatContradictsOwnTimesIsSetAside) {
  const auto outcome = [](const v1::Timing& own, double claimed_us) {
    return OutcomeOn({"a"}, {Trial("a1", "y", own), Race("a2", {{"x", 100}}),
                             Race("b1", {{"y", claimed_us}, {"x", 400}}, {"a2"})});
  };
  EXPECT_EQ(outcome(Took(600), 290), "x, set aside, check y");
  EXPECT_EQ(outcome(Took(600), 310), "y, check y");
  EXPECT_EQ(outcome(Took(600, 24), 290), "y, check y");
  EXPECT_EQ(outcome(Took(600, 24), 50), "x, set aside, check y");
}

TEST(Standings, AClaimBeyondTheCeilingsIsSetAside) {
  const Observer observer{.origin = "a", .limit = {.flop_per_s = 1e12, .flops = 1e7}};
  EXPECT_EQ(OutcomeOn(observer, {Race("b1", {{"y", 9}})}), "none, set aside, check y");
  EXPECT_EQ(OutcomeOn(observer, {Race("b1", {{"y", 11}})}), "y, check y");
  EXPECT_EQ(OutcomeOn(observer, {Race("a1", {{"y", 9}})}), "y");
  EXPECT_EQ(WinnerAmong({Race("b1", {{"y", 1e-6}})}), "none");
}

TEST(Standings, AQuarantineEndsOnlyOnANodeThatDisputesIt) {
  std::vector<v1::Fact> facts = {Race("a1", {{"x", 1}}), Quarantine("b1", "x")};
  EXPECT_EQ(OutcomeOn({"a"}, facts), "none, check x");
  EXPECT_EQ(OutcomeOn({"z"}, facts), "none");
  facts.push_back(Pass("a2", "x"));
  EXPECT_EQ(OutcomeOn({"a"}, facts), "none, check x");
  facts.push_back(Pass("a3", "x", {"b1"}));
  EXPECT_EQ(OutcomeOn({"a"}, facts), "x");
  EXPECT_EQ(OutcomeOn({"b"}, facts), "none");
  EXPECT_EQ(OutcomeOn({"z"}, facts), "none, check x");
  facts.push_back(Quarantine("c1", "x"));
  EXPECT_EQ(OutcomeOn({"a"}, facts), "none, check x");
  EXPECT_EQ(OutcomeOn({"z"}, facts), "none");
}

TEST(Standings, WhatARevokedNodeInformedIsStale) {
  v1::Fact informed = Race("a1", {{"x", 1}});
  informed.mutable_race()->add_informed_by("b");
  for (const v1::Fact& race : {informed, Race("a1", {{"x", 1}}, {"b1"})}) {
    EXPECT_EQ(OutcomeOn({"a", {"c"}}, {race}), "x");
    EXPECT_EQ(OutcomeOn({"a", {"b"}}, {race}), "x, stale");
    EXPECT_EQ(OutcomeOn({"a", {"b"}}, {race, Race("a2", {{"y", 1}}, {"a1"})}), "y");
  }
}

// A node of a model fleet, on whose devices the kernel "3" takes 30 us.
struct ModelNode {
  std::string name;
  std::map<std::string, v1::Fact> facts = {};
  int made = 0;

  std::string NextId() { return name + std::to_string(++made); }
  void Add(const v1::Fact& fact) { facts[fact.id().SerializeAsString()] = fact; }
  void Hear(const ModelNode& other) { facts.insert(other.facts.begin(), other.facts.end()); }

  Standings View(Random& random) const {
    std::vector<v1::Fact> shuffled;
    for (const auto& [id, fact] : facts) {
      shuffled.insert(shuffled.begin() + random.Below(shuffled.size() + 1), fact);
    }
    return Standings(std::move(shuffled), {name});
  }

  static Standings::Decision Decide(const Standings& standings, const std::string& but = "") {
    return standings.Decide([&](const v1::Candidate& each) { return each.kernel() != but; });
  }

  void RunRace(const std::set<std::string>& kernels, const Standings& standings, double lie = 1) {
    Times times;
    for (const std::string& kernel : kernels) {
      if (!standings.IsQuarantined(Named(kernel)))
        times.emplace_back(kernel, 10 * std::stod(kernel));
    }
    if (lie < 1) std::swap(times.front(), times[times.size() / 2]);
    times.front().second *= lie;
    v1::Fact fact = Race(NextId(), times);
    for (const v1::FactId& id : standings.Heads()) *fact.mutable_race()->add_supersedes() = id;
    Add(fact);
  }

  // As Recheck() does. False if none is pending.
  bool DoCheck(Random& random) {
    const Standings standings = View(random);
    const Standings::Decision decision = Decide(standings);
    if (!decision.check) return false;
    const std::string kernel = decision.check->candidate.kernel();
    if (decision.check->kind == PendingCheck::kQuarantine) {
      v1::Fact pass = Pass(NextId(), kernel);
      *pass.mutable_verification()->add_disputes() = standings.quarantines().at(0).id();
      Add(pass);
      return true;
    }
    std::set<std::string> kernels = {kernel, "9"};
    for (const v1::Race* race :
         {decision.race, Decide(standings, kernel).race, standings.LatestOwnRace()}) {
      if (race != nullptr) kernels.insert(WinnerOf(*race).kernel());
    }
    if (decision.check->kind == PendingCheck::kSetAside || *kernels.begin() != kernel) {
      RunRace(kernels, standings);
    }
    Add(Pass(NextId(), kernel));
    return true;
  }
};

// Some races leave the incumbent out. One node makes one false claim, and one false quarantine.
TEST(StandingsModel, NodesAgreeOnceTheirChecksAreDone) {
  for (uint64_t seed = 1; seed <= 150; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    std::array<ModelNode, 3> nodes = {{{"a"}, {"b"}, {"c"}}};
    ModelNode liar{"l"};
    const auto any_kernel = [&] { return std::to_string(1 + random.Below(8)); };
    const uint64_t lies_at = random.Below(8);
    for (uint64_t step = 0; step < 8; ++step) {
      const bool lying = step == lies_at;
      ModelNode& node = lying ? liar : nodes[random.Below(3)];
      node.Hear(nodes[random.Below(3)]);
      if (random.Below(2) == 0) node.Hear(liar);
      const Standings standings = node.View(random);
      std::set<std::string> kernels = {any_kernel(), any_kernel(), "9"};
      const v1::Race* incumbent = ModelNode::Decide(standings).race;
      if (incumbent && random.Below(4) > 0) kernels.insert(WinnerOf(*incumbent).kernel());
      node.RunRace(kernels, standings, lying ? std::array{0.6, 0.1, 1e-9}[random.Below(3)] : 1);
      if (lying) liar.Add(Quarantine(liar.NextId(), any_kernel()));
    }

    for (int rounds = 0, checks = 1; checks > 0; ++rounds) {
      ASSERT_LT(rounds, 10);
      for (ModelNode& node : nodes) {
        for (const ModelNode& other : nodes) node.Hear(other);
        node.Hear(liar);
      }
      checks = 0;
      for (ModelNode& node : nodes) checks += node.DoCheck(random) ? 1 : 0;
    }
    std::set<std::string> winners;
    for (const ModelNode& node : nodes) {
      for (int order = 0; order < 2; ++order) {
        const Standings standings = node.View(random);
        const std::string winner = WinnerOf(*ModelNode::Decide(standings).race).kernel();
        EXPECT_TRUE(standings.HasPassedHere(Named(winner)));
        winners.insert(winner);
      }
    }
    EXPECT_EQ(winners.size(), 1);
  }
}

TEST(GainHolds, OnlyInAQuietRaceBetweenDifferentWidths) {
  EXPECT_TRUE(GainHolds(Took(97), Took(100, 5), false, 0.02));
  EXPECT_FALSE(GainHolds(Took(99), Took(100), false, 0.02));
  EXPECT_FALSE(GainHolds(Took(30), Took(100, 200), false, 0.02));
  EXPECT_FALSE(GainHolds(Took(60, 200), Took(100), false, 0.02));
  EXPECT_TRUE(GainHolds(Took(90, 200), Took(100, 200), true, 0.02));
  EXPECT_FALSE(GainHolds(Took(97, 200), Took(100, 200), true, 0.02));
}

TEST(GainHolds, NotIfTheHolderWasFasterAtItsBest) {
  v1::Timing holder = Took(100);
  holder.set_min_us(70);
  EXPECT_FALSE(GainHolds(Took(80), holder, true, 0.02));
}

}  // namespace
}  // namespace warptune
