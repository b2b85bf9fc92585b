#include "warptune/function.h"

#include "tests/client/library/support.h"

namespace warptune::client {
namespace {

int64_t BlockOf(const Config& config) { return std::get<int64_t>(config.at("block")); }

const Function kBlur{.version = "1",
                     .parameters = {{"block", {16, 32, 64, 128, 256, 512}}},
                     .constraints = {"block <= N"}};

// Larger blocks are faster, but 128 is wrong and 256 throws.
struct Application {
  int runs = 0;
  bool right = false;

  Tell operator()(const Ask& ask) {
    ++runs;
    const int64_t block = BlockOf(ask.config);
    if (block == 256) throw std::runtime_error("too large");
    const bool output = block == 128;
    if (ask.kind == Ask::Kind::kLearn) right = output;
    return {.agrees = output == right, .time_us = 1e6 / static_cast<double>(block)};
  }
};

TEST(Functions, TheFastestRightConfigurationWinsAndIsKept) {
  const Client client;
  const Problem problem{"blur", {{"N", 300}}};
  EXPECT_EQ(Lookup(client, kBlur, problem).match, Match::kDefault);

  Application application;
  const Tuned tuned = Tune(client, kBlur, problem, std::ref(application));
  EXPECT_EQ(BlockOf(tuned.choice.config), 64);
  EXPECT_TRUE(tuned.choice.verified);
  EXPECT_THAT(tuned.failures,
              testing::ElementsAre(std::pair("exception", 1), std::pair("wrong_result", 1)));

  application.runs = 0;
  EXPECT_EQ(Tune(Client(), kBlur, problem, std::ref(application)).choice, tuned.choice);
  EXPECT_EQ(application.runs, 0);
  EXPECT_EQ(Lookup(client, kBlur, problem), tuned.choice);
  EXPECT_EQ(Lookup(client, kBlur, {"blur", {{"N", 400}}}).match, Match::kNearest);
}

TEST(Functions, GivingUpBlamesNoConfiguration) {
  const Client client;
  const Problem problem{"abandoned", {{"N", 16}}};
  const auto give_up = [](const Ask&) -> Tell { throw Error(Error::Code::kCancelled, "enough"); };
  EXPECT_REFUSED(Tune(client, kBlur, problem, give_up), kCancelled, "enough");
  EXPECT_EQ(BlockOf(Tune(client, kBlur, problem, Application()).choice.config), 16);
}

}  // namespace
}  // namespace warptune::client
