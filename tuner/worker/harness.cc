#include "tuner/worker/harness.h"

#include <sys/time.h>

#include <algorithm>
#include <thread>

#include "base/clock.h"
#include "tuner/measure/setup.h"
#include "tuner/worker/test_workspace.h"
#include "tuner/worker/trivial_answers.h"
#include "tuner/worker/wide_set.h"

namespace warptune {
namespace {

// Enough for all the entrants of a race.
constexpr size_t kLoadedModules = 8;

// Ends the process, unless it is destroyed in time. 0 is no limit.
class Alarm {
 public:
  explicit Alarm(double seconds) { Set(seconds > 0 ? std::max(seconds, 1e-6) : 0); }
  Alarm(const Alarm&) = delete;
  ~Alarm() { Set(0); }

 private:
  static void Set(double seconds) {
    const auto us = static_cast<int64_t>(seconds * 1e6);
    const itimerval timer{.it_value = {us / 1'000'000, us % 1'000'000}};
    setitimer(ITIMER_REAL, &timer, nullptr);
  }
};

}  // namespace

void StartTimer(Device& device, const internal::Timer& timer, double timeout_s) {
  device.UseHoldKernel(timer.code());
  const Alarm alarm(timeout_s);
  device.Time([] {}, timer.cache());
}

struct Harness::Trial {
  TestWorkspace workspace;
  Launch launch;
  double timeout_s;
};

Harness::Harness(Device& device, const internal::Setup& setup, double timeout_s)
    : device_(device),
      cache_(setup.cache()),
      input_sets_(CountInputSets(setup)),
      sampler_([] { std::this_thread::sleep_for(std::chrono::milliseconds(20)); }) {
  for (const auto& [name, value] : setup.scope()) bindings_.scope.Set(name, Value(value));
  const v1::LaunchPlan& plan = setup.reference().plan();
  const int listed_sets = input_sets_ - HasWideSet(setup);
  for (const v1::Argument& argument : plan.arguments()) {
    if (!IsCallerBuffer(argument)) continue;
    buffers_.emplace_back(device_, argument, bindings_.scope, setup.rules().at(argument.name()),
                          plan.alignment(), listed_sets);
    bindings_.buffers[argument.name()] = buffers_.back().data();
  }
  bindings_.workspace_gap_bytes = GuardBytes(device_.info());

  if (setup.reference().code().empty()) {
    LearnGivenAnswers(listed_sets);
  } else {
    Trial reference = Bind(setup.reference(), timeout_s);
    LearnAnswers(reference, listed_sets);
  }
  RefuseTrivialAnswers(buffers_);
  if (!setup.compare_code().empty()) MirrorIfRoomy(setup.compare_code());
}

void Harness::LearnAnswers(Trial& reference, int listed_sets) {
  const Stopwatch stopwatch;
  for (int set = 0; set < listed_sets; ++set) {
    RunOnce(reference, set);
    for (TestBuffer& buffer : buffers_) buffer.LearnAnswer(set);
  }
  if (listed_sets < input_sets_) {
    // An integer that counts a loop's turns could keep it going for hours.
    reference.timeout_s = 2 + 10 * stopwatch.elapsed_s();
    LearnWideSet(buffers_, listed_sets, [&] { RunOnce(reference, listed_sets); });
  }
}

// A buffer whose rule has no answer has to stay as it was.
void Harness::LearnGivenAnswers(int listed_sets) {
  for (int set = 0; set < listed_sets; ++set) {
    for (TestBuffer& buffer : buffers_) {
      buffer.Reset(set);
      buffer.LearnAnswer(set);
    }
  }
}

void Harness::MirrorIfRoomy(const std::string& compare_code) {
  size_t bytes = 0;
  for (const TestBuffer& buffer : buffers_) bytes += buffer.mirror_bytes();
  if (static_cast<double>(bytes) > kMirrorShare * static_cast<double>(device_.FreeBytes())) return;
  if (!comparer_.emplace(device_, compare_code).Works()) return;
  for (TestBuffer& buffer : buffers_) buffer.Mirror(*comparer_);
}

v1::Timing Harness::Run(const internal::Run& run, double timeout_s) {
  Trial trial = Bind(run.program(), timeout_s);
  // An emulator's time is a count of instructions, which one run tells as well as many.
  const bool timed = !device_.info().emulated() && run.mode() != internal::Run::VERIFY;
  if (timed && run.mode() == internal::Run::LAP) return Measure(trial, kLapPolicy, 0);

  v1::Timing timing = Summarize({Verify(trial, 0).time_us});
  if (timed) timing = Measure(trial, {}, run.best_us());
  // A clear loser is verified in full if it ever reaches a race.
  if (timing.rejected_early()) return timing;
  for (int set = 1; set < input_sets_; ++set) {
    try {
      Verify(trial, set);
    } catch (const KernelError& error) {
      const std::string wide = NameWideBuffers(buffers_);
      if (set + 1 < input_sets_ || wide.empty()) throw;
      throw KernelError(error.kind(),
                        fmt::format("{} (with large integers in {}; `input` can narrow them)",
                                    error.what(), wide));
    }
  }
  // Once more, for a kernel that is right only the first time.
  if (timed) Verify(trial, 0);
  return timing;
}

Module& Harness::Load(const v1::Program& program) {
  const std::string& key = program.plan().build_key();
  for (const auto& [loaded, module] : modules_) {
    if (loaded == key) return *module;
  }
  if (modules_.size() == kLoadedModules) modules_.pop_front();
  return *modules_.emplace_back(key, device_.Load(program.code())).second;
}

Harness::Trial Harness::Bind(const v1::Program& program, double timeout_s) {
  // Loading runs a CPU kernel's static constructors, or has a driver compile PTX.
  const Alarm alarm(timeout_s > 0 ? timeout_s + 60 : 0);
  TestWorkspace workspace(device_, program.plan(), bindings_.scope);
  bindings_.workspace = workspace.data();
  Launch launch(device_, Load(program), program.plan(), bindings_);
  return {std::move(workspace), std::move(launch), timeout_s};
}

Sample Harness::RunOnce(Trial& trial, int set) {
  for (TestBuffer& buffer : buffers_) buffer.Reset(set);
  trial.workspace.Reset();
  const Alarm alarm(trial.timeout_s);
  trial.launch.Prepare();
  return device_.Time([&] { trial.launch.Enqueue(); }, v1::WARM);
}

void Harness::Check(Trial& trial, int set) {
  trial.workspace.CheckBounds();
  for (TestBuffer& buffer : buffers_) buffer.CheckBounds(set);
  for (const TestBuffer& buffer : buffers_) buffer.CheckAnswer(set);
  for (TestBuffer& buffer : buffers_) buffer.NoteWrites(set);
}

Sample Harness::RunAndCheck(Trial& trial, int set) {
  const Sample sample = RunOnce(trial, set);
  Check(trial, set);
  if (!trial.launch.prepares() || set > 0) return sample;

  // A launch has to leave what was prepared fit for the next.
  for (TestBuffer& buffer : buffers_) buffer.Reset(set);
  {
    const Alarm alarm(trial.timeout_s);
    device_.Time([&] { trial.launch.Enqueue(); }, v1::WARM);
  }
  Check(trial, set);
  return sample;
}

Sample Harness::Verify(Trial& trial, int set) {
  try {
    return RunAndCheck(trial, set);
  } catch (const KernelError& error) {
    // An earlier candidate may have spoilt this one's inputs. A second try gives it good ones.
    const auto repair = [](TestBuffer& buffer) { return buffer.RepairMirrors(); };
    const bool usable = error.kind() != v1::Failure::CRASH && error.kind() != v1::Failure::TIMEOUT;
    if (!usable || std::ranges::count_if(buffers_, repair) == 0) throw;
  }
  return RunAndCheck(trial, set);
}

v1::Timing Harness::Measure(Trial& trial, const SamplingPolicy& policy, double best_us) {
  if (trial.launch.prepares()) {
    for (TestBuffer& buffer : buffers_) buffer.Rewind();
    const Alarm alarm(trial.timeout_s);
    trial.launch.Prepare();
    device_.Synchronize();
  }
  const auto run = [&] {
    for (TestBuffer& buffer : buffers_) buffer.Rewind();
    const Alarm alarm(trial.timeout_s);
    return device_.Time([&] { trial.launch.Enqueue(); }, cache_);
  };
  return sampler_.Measure(run, policy, best_us);
}

}  // namespace warptune
