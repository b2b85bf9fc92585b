#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "tuner/build/compile_pool.h"

namespace warptune {

struct BuiltPoint {
  Point point;
  v1::LaunchPlan plan;
  Build build;

  v1::Program program() const;
};

// False also for a point that cannot be planned.
bool IsCompiled(const Space& space, const Point& point, const BinaryCache& cache);

// Builds a space's points in the background, and hands each over as soon as it is done, so that a
// slow compile holds up no other. Destruction cancels the rest.
class BuildStream {
 public:
  BuildStream(CompilePool& pool, const Space& space, double timeout_s)
      : pool_(pool), space_(space), timeout_s_(timeout_s) {}
  BuildStream(const BuildStream&) = delete;
  ~BuildStream() { cancel_.request_stop(); }

  // A point that cannot launch on the device fails here, without being compiled. One that
  // the compiler's report shows to be too big for it fails in Next().
  void Add(const Point& point);

  size_t pending() const { return pending_.size(); }

  // Whether more points would only queue up behind these.
  bool full() const { return pending() >= 2 * static_cast<size_t>(pool_.workers()); }

  bool has_done() const { return std::ranges::any_of(pending_, &Pending::done); }

  // The oldest of those that are done; nothing if none is within a moment. Throws Cancelled.
  // With `in_order`, only the oldest of all will do.
  std::optional<BuiltPoint> Next(const std::stop_token& stop, bool in_order = false);

  // Waits for all, and returns them in the order of their adding.
  std::vector<BuiltPoint> Finish(const std::stop_token& stop);

 private:
  struct Pending {
    Point point;
    v1::LaunchPlan plan;
    std::future<Build> build;

    bool done() const {
      return build.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    }
  };

  // Shared with the pool's threads, which may ring it after this object has gone.
  struct Bell {
    std::mutex mutex;
    std::condition_variable_any rung;
  };

  CompilePool& pool_;
  const Space& space_;
  double timeout_s_;
  std::list<Pending> pending_;
  std::shared_ptr<Bell> bell_ = std::make_shared<Bell>();
  std::stop_source cancel_;
};

}  // namespace warptune
