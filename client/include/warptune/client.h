// Looks up tuned kernels and launches them.
//
//   Client client;
//   const Kernel gemm = client.Open("gemm", {.options = {{"epilogue", "gelu"}}});
//   const Call call = gemm.Prepare({c, a, b});
//   call.Launch({c, a, b}, {.stream = stream, .workspace = {scratch, call.workspace_bytes()}});
//
// Client, Kernel and Call are handles: copies share one state, each keeps alive what it needs, and
// any number of threads may use one at once. Failures are thrown as Error.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <variant>
#include <vector>

#include "warptune/tensor.h"

namespace warptune::client {

using Settings = std::map<std::string, std::string>;  // as `--option NAME=VALUE` spells them

// What results are filed under. Only the template and the shape are required.
struct Problem {
  std::string template_name;  // a built-in name, or the path of a folder or a manifest
  std::map<std::string, int64_t> shape;
  std::string dtype = {};
  Settings options = {};
  std::optional<Device> device = {};  // if not set, the daemon's first GPU, or else its CPU
  uint32_t alignment = 0;             // of every tensor's address; 0 is 16, the most that matters
  bool deterministic = false;
  std::string tag = {};  // tells it from others of its shape, such as by their data
};

enum class Match { kExact, kNearest, kSibling, kDefault, kReference };

// The grounds for running a kernel: it has passed on this problem or on its class of shape, its
// manifest vouches for it, or it is the reference. Only Client::Lookup can give none.
enum class Evidence { kNone, kProblem, kClass, kVouched, kReference };

WARPTUNE_API std::string_view Name(Match match);        // "exact"
WARPTUNE_API std::string_view Name(Evidence evidence);  // "class"

// The kernel and the configuration that serve a problem.
struct Choice {
  Match match = Match::kDefault;
  std::string kernel;
  std::map<std::string, std::variant<bool, int64_t, double, std::string>> config;
  bool verified = false;  // checked against the reference on this very problem
  double time_us = 0;     // 0 if it was not measured on this problem
  Evidence evidence = Evidence::kNone;
  bool predicted = false;  // a model chose it, in place of what `match` describes

  friend bool operator==(const Choice&, const Choice&) = default;
};

// As the flags of `warptune tune`. Zeros choose the defaults.
struct TuneOptions {
  uint32_t budget = 0;
  double time_s = 0;
  double timeout_s = 0;
  std::string strategy = {};
  std::optional<uint64_t> seed = {};
  bool retune = false;
};

struct Tuned {
  Choice choice;
  double default_time_us = 0;
  uint32_t evaluated = 0;
  std::map<std::string, uint32_t> failures;  // by kind
};

// One of a template's arguments that callers pass. Sizes and strides come from the tensors.
struct Parameter {
  enum class Kind { kIn, kOut, kInOut, kScalar };

  std::string name;
  Kind kind = Kind::kIn;
  bool optional = false;    // it has a default, or only some dtypes or options need it
  bool integer = false;     // of a scalar
  bool unchanging = false;  // of an input: kernels may prepare it once, and keep that in a Constant
  bool dormant = false;  // only an implicit option needs it, and the kernel was opened without that
};

// An axis of one of a call's arguments.
struct Axis {
  int parameter = -1;
  int axis = -1;
};

// What follows from a call's arguments alone.
struct Inference {
  Problem problem;

  // One for each parameter. Set for every output that the kernel writes, passed or not: its dtype,
  // device, dims and strides, with no data.
  std::vector<std::optional<Tensor>> outputs;

  // For each axis of those, the one whose size it copies; a parameter of -1 if it is computed.
  std::vector<std::vector<Axis>> sources;
};

// Owns what kernels have prepared from one tensor, such as packed weights. It is a handle, like the
// others. A graph that has captured a launch with it must not be run once it is gone.
class WARPTUNE_API Constant {
 public:
  Constant();

  // Call it after changing the tensor's elements. Later launches then prepare it again, though a
  // captured graph keeps what it had.
  void Changed() const;

  size_t bytes() const;  // that it holds now

  struct State;
  State& state() const { return *state_; }  // for the library's own use

 private:
  std::shared_ptr<State> state_;
};

struct LaunchOptions {
  void* stream = nullptr;               // a CUstream or a hipStream_t; null is the default stream
  std::span<std::byte> workspace = {};  // on the tensors' device, and aligned to 256 bytes

  // Runs a CPU launch on the caller's own threads, such as an OpenMP team, and not on the
  // library's. It must call `task` once with each index below `count`, and return when all are
  // done.
  void (*parallel)(int count, void (*task)(const void* state, int index),
                   const void* state) = nullptr;
};

// One kernel, loaded and bound to the sizes and strides of one call. It never changes.
class WARPTUNE_API Call {
 public:
  const Inference& inference() const;
  const Choice& choice() const;

  // The second is enough if each unchanging input has a Constant.
  size_t workspace_bytes() const;
  size_t scratch_bytes() const;

  // Whether this kernel serves only until a better one is compiled and checked.
  bool provisional() const;

  // Takes the arguments that were prepared, now with every output. Addresses may differ, if they
  // are as well aligned; so may the scalars on which no size depends. It does not allocate,
  // synchronise or call the daemon, so a graph can capture it. On a CPU it returns when the work is
  // done. An output that overlaps another tensor is refused. Capturing a kernel that has
  // `constant` arguments loads a copy of its code. Capturing a provisional call waits for the
  // better kernel and launches that, since the graph keeps what it captures. A launch that
  // is the first to need something from a Constant allocates that, and waits until it is prepared.
  void Launch(Arguments arguments, const LaunchOptions& options = {}) const;

  struct State;

 private:
  friend class Kernel;
  explicit Call(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

struct KernelOptions {
  // Passing an optional tensor turns on the option that it depends on, unless that is set here.
  Settings options = {};

  // Needed only where the tensors do not tell.
  std::string dtype = {};
  std::map<std::string, int64_t> shape = {};

  // Equal arguments give equal bits for the life of the process: kernels whose results vary are
  // excluded, and a call keeps the first kernel that it was given, whatever wins later.
  bool deterministic = false;

  bool wait = false;  // tune a problem that has no winner before answering

  std::string tag = {};  // of every problem that its calls pose
};

// A template with its options, for any dtype, shape and device.
class WARPTUNE_API Kernel {
 public:
  const std::string& name() const;
  const std::vector<Parameter>& parameters() const;

  // A kernel for these arguments, ready to launch: the best one known, or a provisional one if that
  // spares a wait for the compiler. Outputs may be left out: they are then taken to be as
  // Inference::outputs says, and aligned to 16 bytes. Only the first call with such arguments waits
  // for the daemon. So call it before each launch: that is how a better kernel, which is built and
  // fetched in the background, is loaded and comes into use.
  Call Prepare(Arguments arguments) const;

  // The same, but it waits for the compiler rather than give a provisional call, unless the daemon
  // is lost. It is for warming up, and before timing.
  Call PrepareBest(Arguments arguments) const;

  // As Prepare if this thread has prepared such arguments lately, and else nothing. It never
  // blocks.
  std::optional<Call> Cached(Arguments arguments) const;

  // Looks up, compiles and loads nothing. Addresses may be null.
  Inference Infer(Arguments arguments) const;

  struct State;
  const State& state() const { return *state_; }  // for the library's own bindings

 private:
  friend class Client;
  explicit Kernel(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

// Each string that is left empty is taken from the variable beside it.
struct ClientOptions {
  std::string address = {};   // WARPTUNE_ADDRESS; without one, the user's daemon starts on demand
  std::string snapshot = {};  // WARPTUNE_SNAPSHOT: serve from this file, and use no daemon
  std::string program = {};   // WARPTUNE_PROGRAM: `warptune`, if not beside this library or on PATH
  double deadline_s = 10;     // for a daemon that does not answer
  size_t cache_entries = 4096;
  std::vector<std::string> environment = {};  // NAME=value, for a daemon that this client starts

  // Polled ten times a second by a caller's thread while it waits for the daemon. If it returns
  // true, the call ends with kCancelled.
  std::function<bool()> interrupted = {};
};

class WARPTUNE_API Client {
 public:
  // Reads the snapshot if there is one, and connects to nothing yet.
  explicit Client(ClientOptions options = {});

  // `template_name` is a built-in name, or the path of a folder or a manifest. Opening the same
  // again is quick, and shares what was prepared.
  Kernel Open(const std::string& template_name, const KernelOptions& options = {}) const;

  // Neither tunes nor compiles.
  Choice Lookup(const Problem& problem) const;

  // Whether the problem has no winner, or one whose search stopped short of `options`' limits.
  bool NeedsTuning(const Problem& problem, const TuneOptions& options = {}) const;

  // When it returns, Prepare gives the winner, except to deterministic calls prepared before.
  Tuned Tune(const Problem& problem, const TuneOptions& options = {}) const;

  // Writes a snapshot of the kernels that are prepared now, with defaults for other shapes.
  void WriteSnapshot(const std::string& path) const;

  // Waits for the work on a GPU's stream, for callers that have no driver bindings of their own.
  void Synchronize(Device device, void* stream = nullptr) const;

  struct State;
  State& state() const { return *state_; }  // for the library's own bindings

 private:
  std::shared_ptr<State> state_;
};

}  // namespace warptune::client
