#include <algorithm>
#include <deque>

#include "tuner/build/failure.h"
#include "tuner/measure/caller_builds.h"
#include "tuner/measure/function_runner.h"
#include "tuner/measure/sampler.h"

namespace warptune {
namespace {

// Short runs are asked for several at a time, so that most do not follow a switch of process.
constexpr double kBatchUs = 1e3;
constexpr double kMostRunsInBatch = 16;

// A stored time is positive, though a coarse clock may give 0.
constexpr double kShortestTimeUs = 1e-3;

class CallerRunner final : public FunctionRunner {
 public:
  CallerRunner(const Space& space, const AskCaller& ask, const v1::TuneRequest& request)
      : space_(space), ask_(ask), timeout_s_(request.timeout_s()) {}

  std::optional<v1::Failure> Learn(const Point& point, const v1::Program& /*program*/) override {
    return Attempt([&] { return Have(v1::Ask::LEARN, point), v1::Timing(); }).failure;
  }

  Evaluation Run(Mode mode, const Point& point, const v1::Program& /*program*/, double best_us,
                 bool compare) override {
    return Attempt([&] {
      // Without a comparison, the first run still must not be timed: it may build what it runs.
      if (mode != internal::Run::LAP) Have(compare ? v1::Ask::CHECK : v1::Ask::LEARN, point);
      if (mode == internal::Run::VERIFY) return v1::Timing();
      return Measure(point, mode == internal::Run::LAP ? kLapPolicy : SamplingPolicy(), best_us);
    });
  }

 private:
  static Evaluation Attempt(const std::function<v1::Timing()>& action) try {
    return {.timing = action()};
  } catch (const KernelError& error) {
    return {.failure = MakeFailure(error.kind(), error.what())};
  }

  v1::TellRequest Have(v1::Ask::Kind kind, const Point& point, uint32_t runs = 0) const {
    v1::Ask ask;
    ask.set_kind(kind);
    *ask.mutable_config() = ConfigOf(space_, point);
    ask.set_runs(runs);
    v1::TellRequest told = ask_(std::move(ask), timeout_s_);
    if (!told.has_failure()) return told;
    const v1::Failure failure = MakeFailure(told.failure().kind(), told.failure().message());
    // All that came after it would fail too, through no fault of their own.
    if (failure.kind() == v1::Failure::CRASH) throw CallerLost(failure);
    throw KernelError(failure.kind(), failure.message());
  }

  v1::Timing Measure(const Point& point, const SamplingPolicy& policy, double best_us) {
    std::deque<double> batch_us;
    double last_us = kBatchUs;
    const auto run = [&] {
      if (batch_us.empty()) {
        const double runs = std::clamp(kBatchUs / last_us, 1.0, kMostRunsInBatch);
        const v1::TellRequest told = Have(v1::Ask::TIME, point, static_cast<uint32_t>(runs));
        batch_us.assign(told.times_us().begin(), told.times_us().end());
      }
      last_us = std::max(batch_us.front(), kShortestTimeUs);
      batch_us.pop_front();
      return Sample{last_us};
    };
    if (space_.problem().device().emulated()) return Summarize({run().time_us});
    return sampler_.Measure(run, policy, best_us);
  }

  const Space& space_;
  const AskCaller& ask_;
  double timeout_s_;
  Sampler sampler_{[] {}};
};

}  // namespace

std::unique_ptr<FunctionRunner> RunInCaller(const Space& space, const AskCaller& ask,
                                            const v1::TuneRequest& request) {
  return std::make_unique<CallerRunner>(space, ask, request);
}

}  // namespace warptune
