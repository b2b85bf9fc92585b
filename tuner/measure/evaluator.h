#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "tuner/search/domain.h"
#include "warptune/v1/facts.pb.h"

namespace warptune {

// What came of running one point.
struct Evaluation {
  std::optional<v1::Failure> failure = {};
  v1::Timing timing = {};  // of at least one sample, unless it failed or was only verified
  double compile_ms = 0;
  std::vector<std::string> warnings = {};  // the codes of the compiler's performance warnings
};

// Builds, verifies and times the points of one domain. It is all that a search, a heat and a race
// know of what they tune. For one thread. A point's failure is an Evaluation; whatever is thrown,
// such as Cancelled, ends the tuning.
class Evaluator {
 public:
  // How many points to keep queued for building.
  enum class Lookahead {
    kShort,  // no more than keeps the compilers busy
    kLong,   // enough that the device never waits for them
  };

  virtual ~Evaluator() = default;

  // A search queues points, and runs each as soon as it is built. An empty queue always has room.
  virtual bool HasRoom(Lookahead lookahead) const = 0;
  virtual void Enqueue(const Point& point) = 0;

  // Takes a built point off the queue: with `in_order` only the oldest. Gives nothing if none is
  // built within a moment, so that the caller can watch its deadline.
  virtual std::optional<Point> NextBuilt(bool in_order) = 0;

  // Drops the queue, and waits until these are built.
  virtual void BuildAll(const std::vector<Point>& points) = 0;

  // Whether building it would take no time to speak of.
  virtual bool IsCached(const Point& point) const = 0;

  // These three take the point that NextBuilt() gave last, or any given to BuildAll() since.

  // Verifies and times it. One that is far behind `best_us` may be cut short; 0 sets no bar.
  virtual Evaluation Trial(const Point& point, double best_us) = 0;
  virtual Evaluation Verify(const Point& point) = 0;
  // Times it briefly, for one turn in a heat or a race.
  virtual Evaluation Lap(const Point& point) = 0;

  // Whether its times say nothing of speed, and so are not worth taking twice.
  virtual bool emulated() const { return false; }

  // The clock on which all time limits run.
  virtual double now_s() const { return watch_.elapsed_s(); }

 private:
  Stopwatch watch_;
};

}  // namespace warptune
