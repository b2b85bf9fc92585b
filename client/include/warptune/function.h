// Tunes code that the application runs itself. The daemon asks for runs, and the application tells
// what came of them.
//
//   const Function blur{.version = "1", .parameters = {{"block", {16, 32, 64}}}};
//   const Problem problem{"blur", {{"N", n}}};
//   const Tuned tuned = Tune(client, blur, problem, [&](const Ask& ask) -> Tell { ... });
#pragma once

#include "warptune/client.h"

namespace warptune::client {

using Config = decltype(Choice::config);

// Its name is the `template_name` of its problems, which may have any dimensions, options and
// dtype. Their device is the CPU, unless they name another.
struct Function {
  struct Parameter {
    std::string name;
    std::vector<Config::mapped_type> values;  // the first is the default
  };

  // What tells the right outputs: that most configurations give them (or else the default), a
  // reference that the application has, or nothing.
  enum class Standard { kMajority, kReference, kNothing };

  std::string version;  // any text that changes whenever its times or its outputs may
  std::vector<Parameter> parameters;
  std::vector<std::string> constraints = {};  // expressions of parameters, dimensions and options
  Standard standard = Standard::kMajority;
};

// Each is for one run of the configuration, on copies of the arguments.
struct Ask {
  enum class Kind {
    kLearn,  // keep its outputs as the right ones
    kCheck,  // compare its outputs with those, or with the reference's
    kTime,
  };

  Kind kind;
  Config config;
};

struct Tell {
  bool agrees = true;  // for kCheck
  double time_us = 0;  // for kTime
};

// The best configuration known. It runs nothing, and counts a miss if the problem has no winner.
WARPTUNE_API Choice Lookup(const Client& client, const Function& function, const Problem& problem);

// The problem's winner, for which it searches unless one is known, or another process is searching.
// `respond` runs on this thread. What it throws is that configuration's failure, except that an
// Error of kCancelled ends the search. If it kills the process, later searches skip that
// configuration.
WARPTUNE_API Tuned Tune(const Client& client, const Function& function, const Problem& problem,
                        const std::function<Tell(const Ask&)>& respond,
                        const TuneOptions& options = {});

}  // namespace warptune::client
