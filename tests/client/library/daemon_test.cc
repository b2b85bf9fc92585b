#include "tests/client/library/support.h"

namespace warptune::client {
namespace {

TEST(Winners, ArriveWithoutAskingAndLeaveOldCallsAlone) {
  const Kernel kernel = Client().Open(TestTemplate("affine"));
  const Host x({16, 8}), y({16, 8});
  const Call before = kernel.Prepare({y.tensor(), x.tensor()});
  EXPECT_EQ(CheckedAffine(kernel, 17, 8).match, Match::kDefault);

  const Client other;
  const Tuned tuned = other.Tune(AffineProblem(16, 8));
  EXPECT_TRUE(IsUndelayed(tuned.choice));
  EXPECT_EQ(other.Lookup(AffineProblem(16, 8)), tuned.choice);
  EXPECT_TRUE(Eventually([&] { return CheckedAffine(kernel, 16, 8) == tuned.choice; }));
  EXPECT_TRUE(Eventually([&] { return CheckedAffine(kernel, 17, 8).match == Match::kNearest; }));
  EXPECT_EQ(CheckedAffine(kernel, 16, 7).kernel, "general");  // where the winner is not legal

  EXPECT_FALSE(IsUndelayed(before.choice()));
  before.Launch({y.tensor(), x.tensor()});
  EXPECT_EQ(y.values, Affine(128));
}

TEST(Winners, CanBeWaitedFor) {
  bool impatient = false;
  const Client client({.interrupted = [&] { return impatient; }});
  const Kernel kernel = client.Open(TestTemplate("affine"), {.wait = true});
  EXPECT_EQ(CheckedAffine(kernel, 2, 4).match, Match::kExact);
  impatient = true;
  EXPECT_REFUSED(CheckedAffine(kernel, 3, 4), kCancelled, "cancelled");
  EXPECT_EQ(CheckedAffine(kernel, 2, 4).match, Match::kExact);
}

// test_client.py cancels the job, and then counts the jobs.
TEST(Cancelling, EndsTheCallThatStartedTheJob) {
  const Problem problem{Required("GATED_TEMPLATE"), {{"N", 64}}};
  EXPECT_REFUSED(Client().Tune(problem, {.timeout_s = 600}), kCancelled, "cancelled");
}

// test_client.py then reads the daemon's counts.
TEST(Misses, InUseAreCountedMoreOften) {
  const Kernel kernel = Client().Open(TestTemplate("affine"));
  const Host rare({2, 4}), frequent({900, 4});
  kernel.Prepare({{}, rare.tensor()});
  for (int hit = 0; hit < 1024; ++hit) kernel.Prepare({{}, frequent.tensor()});
  const std::string done = Required("WARPTUNE_HOME") + "/counted";
  EXPECT_TRUE(Eventually([&] { return std::ifstream(done).good(); }));
}

TEST(OnDemand, SixteenProcessesShareOneDaemon) {
  std::vector<pid_t> children(16);
  for (pid_t& child : children) {
    child = InChild(
        [] { CheckedAffine(Client({.deadline_s = 60}).Open(TestTemplate("affine")), 2, 4); });
  }
  for (const pid_t child : children) ExpectSuccess(child);
}

TEST(OnDemand, SaysWhyTheDaemonDoesNotStart) {
  EXPECT_REFUSED(Client({.program = Required("WARPTUNE_HOME") + "/nothing"}).Open("gemm"),
                 kUnavailable, "WARPTUNE_PROGRAM");
  std::ofstream(Required("WARPTUNE_HOME") + "/warptune.db") << std::string(4096, 'x');
  EXPECT_REFUSED(Client().Open("gemm"), kUnavailable, "warptune.db");
}

TEST(Outage, ADeadDaemonCostsOnlyWhatIsNew) {
  const Client starter;
  starter.Open(TestTemplate("affine"));
  const Client client({.address = SocketPath()});
  const Kernel kernel = client.Open(TestTemplate("affine"));
  CheckedAffine(kernel, 16, 8);
  KillDaemon();

  CheckedAffine(kernel, 16, 8);
  EXPECT_EQ(CheckedAffine(kernel, 40, 12).kernel, "picky");  // Its guards accept this shape too.
  EXPECT_REFUSED(CheckedAffine(kernel, 16, 7), kUnavailable, SocketPath());
  EXPECT_REFUSED(client.Lookup(AffineProblem(1, 1)), kUnavailable, SocketPath());

  starter.Tune(AffineProblem(40, 12));
  EXPECT_EQ(CheckedAffine(kernel, 16, 7).kernel, "general");
  EXPECT_TRUE(Eventually([&] { return CheckedAffine(kernel, 40, 12).match == Match::kExact; }));
}

TEST(Outage, ASilentDaemonMissesTheDeadline) {
  Client().Open("gemm");
  const pid_t daemon = DaemonPid();
  ASSERT_GT(daemon, 0);
  kill(daemon, SIGSTOP);
  EXPECT_REFUSED(Client({.deadline_s = 0.3}).Open("gemm"), kUnavailable,
                 "has not answered for 0.3 s");
  kill(daemon, SIGCONT);
  EXPECT_EQ(Client().Open("gemm").name(), "gemm");
  EXPECT_EQ(DaemonPid(), daemon);
}

TEST(Fork, AChildKeepsItsKernelsAndGetsNewOnes) {
  std::optional<Client> client(std::in_place);
  std::optional<Kernel> kernel = client->Open(TestTemplate("affine"));
  CheckedAffine(*kernel, 64, 8);
  {
    // The fork may come while this thread holds any of the library's locks.
    const std::jthread busy([&](const std::stop_token& stop) {
      for (int m = 100; !stop.stop_requested(); ++m) CheckedAffine(*kernel, m, 4);
    });
    for (int round = 0; round < 5; ++round) {
      ExpectSuccess(InChild([&] { CheckedAffine(*kernel, 64, 8), CheckedAffine(*kernel, 65, 8); }));
    }
  }
  ExpectSuccess(InChild([&] {
    EXPECT_EQ(CheckedAffine(*kernel, 64, 7).kernel, "general");
    EXPECT_REFUSED(client->Open("gem"), kInvalidInput, "gemm");
    Client().Tune(AffineProblem(64, 8));
    EXPECT_TRUE(Eventually([&] { return CheckedAffine(*kernel, 64, 8).match == Match::kExact; }));
    kernel.reset();
    client.reset();
  }));
  EXPECT_TRUE(Eventually([&] { return CheckedAffine(*kernel, 64, 8).match == Match::kExact; }));
}

// test_client.py says where, and with which credentials.
TEST(Remote, ServesBuiltInTemplates) {
  const Host a({1, 2}), b({2, 1}), c({1, 1});
  const Client client;
  RunOnCpu(client.Open("gemm"), {c.tensor(), a.tensor(), b.tensor()});
  EXPECT_EQ(c.values[0], 1);
  ExpectSuccess(InChild([&] { EXPECT_EQ(client.Open("gemm", {.dtype = "f16"}).name(), "gemm"); }));
}

TEST(Remote, RefusesAStranger) { EXPECT_REFUSED(Client().Open("gemm"), kFailed, "token"); }

}  // namespace
}  // namespace warptune::client
