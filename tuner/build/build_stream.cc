#include "tuner/build/build_stream.h"

#include <algorithm>

#include "runtime/layout.h"
#include "tuner/search/resources.h"

namespace warptune {

v1::Program BuiltPoint::program() const {
  v1::Program program;
  *program.mutable_plan() = plan;
  program.set_code(build.binary.code());
  return program;
}

bool IsCompiled(const Space& space, const Point& point, const BinaryCache& cache) {
  try {
    return cache.Has(PlanPoint(space, point).recipe.key);
  } catch (const Error&) {
    return false;
  }
}

void BuildStream::Add(const Point& point) {
  Pending& entry = pending_.emplace_back(Pending{point});
  Recipe recipe;
  try {
    Planned planned = PlanPoint(space_, point);
    CheckLimits(planned.plan, space_.problem().scope(), space_.problem().device());
    entry.plan = std::move(planned.plan);
    recipe = std::move(planned.recipe);
  } catch (const Error& error) {
    std::promise<Build> refused;
    refused.set_value({.failure = MakeFailure(v1::Failure::LAUNCH_ERROR, error.what())});
    entry.build = refused.get_future();
    return;
  }
  entry.build = pool_.Submit(std::move(recipe), timeout_s_, cancel_.get_token(), [bell = bell_] {
    const std::lock_guard lock(bell->mutex);
    bell->rung.notify_all();
  });
}

std::optional<BuiltPoint> BuildStream::Next(const std::stop_token& stop, bool in_order) {
  using namespace std::chrono_literals;
  auto done = pending_.end();
  std::unique_lock lock(bell_->mutex);
  bell_->rung.wait_for(lock, stop, 250ms, [&] {
    done = std::ranges::find_if(pending_, &Pending::done);
    if (in_order && done != pending_.begin()) done = pending_.end();
    return done != pending_.end();
  });
  ThrowIfStopped(stop);
  if (done == pending_.end()) return std::nullopt;
  Pending entry = std::move(*done);
  pending_.erase(done);
  BuiltPoint built{std::move(entry.point), std::move(entry.plan), entry.build.get()};
  for (const v1::Step& step : built.plan.steps()) {
    const auto resources = Resources::Reported(built.build.binary.log(), step.entry());
    const auto geometry = GeometryOf(step, space_.problem().scope());
    if (!resources || !geometry) continue;
    if (const auto why = WhyHopeless(*resources, *geometry, space_.problem().device())) {
      built.build.failure = MakeFailure(v1::Failure::LAUNCH_ERROR, *why);
    }
  }
  return built;
}

std::vector<BuiltPoint> BuildStream::Finish(const std::stop_token& stop) {
  std::vector<BuiltPoint> all;
  while (pending() > 0) {
    if (auto built = Next(stop, true)) all.push_back(std::move(*built));
  }
  return all;
}

}  // namespace warptune
