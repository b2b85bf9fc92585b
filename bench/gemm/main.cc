// Tunes gemm for each case, then times it and its peers in turn. See docs/benchmarks.md.
// A table goes to standard error as the cases end, and one JSON object to standard output.
#include <CLI/CLI.hpp>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "bench/gemm/contest.h"
#include "bench/gemm/ours.h"
#include "bench/gemm/peers.h"
#include "runtime/backend.h"
#include "tuner/measure/lease.h"
#include "tuner/worker/serve.h"

namespace warptune::bench {
namespace {

using Report = nlohmann::ordered_json;
using Peers = std::map<std::string, std::unique_ptr<Peer>>;

struct Settings {
  std::vector<std::string> cases;
  std::string device, dtype, journal;
  int threads = 0;
  double tune_s = 6, time_s = 3, limit_s = HUGE_VAL;
  uint32_t budget = 0, skip = 0;
};

// A peer that is missing is reported, and the rest go on.
Peers OpenPeers(Device& device, const std::vector<Case>& cases, Report& report) {
  Peers peers;
  const auto open = [&](const std::string& name, std::unique_ptr<Peer> (*opener)(Device&)) {
    try {
      std::unique_ptr<Peer> peer = opener(device);
      report["peers"][name] = peer->Describe();
      fmt::print(stderr, "{}: {}\n", name, peer->Describe());
      peers[name] = std::move(peer);
    } catch (const Error& error) {
      report["missing_peers"][name] = error.what();
      fmt::print(stderr, "{} is missing: {}\n", name, error.what());
    }
  };
  const Backend& backend = BackendOf(device.info());
  if (backend.is_host) {
    open("oneDNN", OpenOneDnn);
    open("OpenBLAS", OpenOpenBlas);
  } else {
    open(kCopyName, OpenCopy);
  }
  if (backend.name == "cuda") open("cuBLAS", OpenCublas);
  if (backend.name == "cuda" && std::ranges::any_of(cases, &Case::fused)) {
    open("cuBLASLt", OpenCublasLt);
    open("torch.compile", OpenTorchCompile);
  }
  return peers;
}

Report RunCase(const Workload& workload, Ours& ours, const Peers& peers, const Settings& settings) {
  const Case& problem = workload.problem();
  const Ours::Entry entry = ours.Tune(workload, settings.tune_s, settings.budget);
  Report row = {{"case", problem.Name()}, {"candidate", entry.candidate}, {"tuned", entry.tuned}};
  std::string line = fmt::format("{:<26}", problem.Name());

  const UniqueFd lease = LeaseDevice(workload.device().info(), [] {}, {});
  std::vector<Contender> contenders = {entry.contender};
  for (const auto& [name, peer] : peers) {
    try {
      if (auto contender = peer->Enter(workload)) contenders.push_back(std::move(*contender));
    } catch (const Error& error) {
      row["failed_peers"][name] = error.what();
      fmt::print(stderr, "{} failed: {}\n", name, error.what());
    }
  }

  const Outcome outcome = RunContest(contenders, settings.time_s);
  row["rounds"] = outcome.rounds;
  for (const Contender& contender : contenders) {
    const double time_us = outcome.time_us.at(contender.name);
    const double gflops = 2e-3 * problem.m * problem.n * problem.k / time_us;
    row["time_us"][contender.name] = time_us;
    if (contender.name == kCopyName) continue;
    row["gflops"][contender.name] = gflops;
    line += fmt::format("  {} {:6.1f}", contender.name, gflops);
  }
  line += " GFLOP/s";
  if (outcome.ratio) {
    row["ratio"] = *outcome.ratio;
    line += fmt::format("  {:.2f}x", *outcome.ratio);
  }
  if (outcome.bandwidth_fraction) {
    row["bandwidth_fraction"] = *outcome.bandwidth_fraction;
    line += fmt::format("  {:.0f}% of copy", 100 * *outcome.bandwidth_fraction);
  }
  fmt::print(stderr, "{}  {}\n", line, Split(entry.candidate, " ").front());
  return row;
}

std::string Dump(const Report& report, int indent) {
  return report.dump(indent, ' ', false, Report::error_handler_t::replace);
}

void Append(const std::string& journal, const std::string& text) {
  if (journal.empty()) return;
  std::ofstream file(journal, std::ios::app);
  if (!(file << text << std::flush)) throw SystemError("write", journal);
}

void Summarise(Report& report) {
  std::vector<double> ratios;
  for (const Report& row : report["cases"]) {
    if (row.contains("ratio")) ratios.push_back(row["ratio"]);
  }
  if (ratios.empty()) return;
  double mean = 1;
  for (const double ratio : ratios) mean *= std::pow(ratio, 1.0 / ratios.size());
  report["geometric_mean"] = mean;
  report["lowest_ratio"] = std::ranges::min(ratios);
  fmt::print(stderr, "geometric mean {:.2f}x, lowest {:.2f}x\n", mean, std::ranges::min(ratios));
}

// Returns whether every case ran.
bool RunBenchmark(Settings settings) {
  const Stopwatch watch;
  if (settings.threads > 0) {
    setenv("WARPTUNE_CPU_THREADS", std::to_string(settings.threads).c_str(), 1);
  }
  Append(settings.journal, "");  // A bad path is refused before any time is spent.
  Ours ours(settings.device);
  const v1::Device& info = ours.device().info();
  const bool on_cpu = BackendOf(info).is_host;
  if (settings.cases.empty()) settings.cases = {on_cpu ? "cpu" : "gpu"};
  if (settings.dtype.empty()) settings.dtype = on_cpu ? "f32" : "bf16";
  const std::vector<Case> cases = FindCases(settings.cases);
  const DType& dtype = GetDType(settings.dtype);
  if (dtype.name != "f32" && dtype.name != "f16" && dtype.name != "bf16") {
    throw InvalidInput("the peers take f32, f16 or bf16, not {}", dtype.name);
  }

  Report report = {{"device", info.name()},
                   {"units", info.units()},
                   {"emulated", info.emulated()},
                   {"dtype", dtype.name}};
  fmt::print(stderr, "{}, {} units, {}{}\n", info.name(), info.units(), dtype.name,
             info.emulated() ? "; emulated, so the times mean nothing" : "");
  const Peers peers = OpenPeers(ours.device(), cases, report);
  report["cases"] = Report::array();
  bool all_ran = true;
  for (size_t index = settings.skip; index < cases.size(); ++index) {
    const Case& problem = cases[index];
    Report row;
    try {
      if (watch.elapsed_s() > settings.limit_s) throw Failed("the run's time was spent");
      row = RunCase(Workload(ours.device(), problem, dtype), ours, peers, settings);
    } catch (const Error& error) {
      row = {{"case", problem.Name()}, {"error", error.what()}};
      fmt::print(stderr, "{} failed: {}\n", problem.Name(), error.what());
      all_ran = false;
    }
    report["cases"].push_back(row);
    Append(settings.journal, Dump(row, -1) + "\n");
  }
  Summarise(report);
  fmt::print("{}\n", Dump(report, 2));
  return all_ran;
}

int Main(int argc, char** argv) {
  Settings settings;
  CLI::App app("Tunes gemm, then times it against the vendor's libraries.");
  app.add_option("cases", settings.cases,
                 "cpu, gpu, gpu-fused or MxNxK[:nt][:fused] (default: the device's suite)");
  app.add_option("--device", settings.device, "cpu, cuda:0... (default: the first GPU, else cpu)");
  app.add_option("--dtype", settings.dtype, "Default: f32 on a CPU, bf16 on a GPU");
  app.add_option("--threads", settings.threads, "CPU threads for everyone (default: all)")
      ->check(CLI::PositiveNumber);
  app.add_option("--tune", settings.tune_s,
                 "Seconds of search for each case; 0 times what is known")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  app.add_option("--budget", settings.budget, "The most configurations for each case");
  app.add_option("--time", settings.time_s, "Seconds of timing for each case")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  app.add_option("--limit", settings.limit_s, "Seconds after which no further case starts");
  app.add_option("--journal", settings.journal,
                 "A file that gets a line of JSON as each case ends");
  app.add_option("--skip", settings.skip, "Leave out this many cases at the start");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return RunBenchmark(std::move(settings)) ? 0 : 1;
}

}  // namespace
}  // namespace warptune::bench

// NOLINTNEXTLINE(bugprone-exception-escape): only if even printing the error fails.
int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "worker") warptune::ServeAsWorker();
  try {
    return warptune::bench::Main(argc, argv);
  } catch (const warptune::Error& error) {
    fmt::print(stderr, "bench_gemm: error: {}\n", error.what());
    return error.code() == warptune::Error::Code::kInvalidInput ? 2 : 1;
  }
}
