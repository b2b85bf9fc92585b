#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/outline.h"
#include "tuner/manifest/sources.h"
#include "tuner/manifest/space_spec.h"
#include "warptune/internal/worker.pb.h"

namespace warptune {

class DeviceCode;
class Field;

// A manifest, checked and with its sources read. docs/templates.md describes each field.

struct GeneratorSpec {
  internal::Generator::Kind kind;
  std::optional<Formula> low, high, value;  // for spikes, `low` is the rest and `high` the peak
  std::optional<Formula> when, count, length, stride;
  std::string mask;            // "-inf", "inf", "nan" or empty
  std::string path, file_key;  // of a file: where it is, and a private digest of what it holds
  Location where;
};

struct ArgumentSpec {
  std::string name;
  v1::Argument::Kind kind;
  std::optional<Formula> when, dtype;
  std::vector<Formula> dims, strides;
  std::optional<Formula> value, example;
  std::optional<Formula> default_value;        // of a scalar that callers may leave out
  std::vector<GeneratorSpec> inputs, answers;  // of the answers, the first that applies counts
  std::optional<Formula> relative_tolerance, absolute_tolerance, noise, may_be_constant;
  std::optional<Formula> unchanging;
  bool zeroed = false, constant = false, prepared = false;
  uint32_t mapped_buffer = 0;  // these three are a tensor map's
  std::vector<Formula> box;
  std::optional<Formula> swizzle;
  std::vector<uint32_t> members;  // these four are a struct's
  std::vector<Formula> offsets;
  std::optional<Formula> bytes, align;
  Location where;
};

struct StepSpec {
  std::string entry;
  std::vector<Formula> grid, block, cluster;
  std::optional<Formula> shared_bytes, when;
  std::vector<uint32_t> arguments;  // indices into Kernel::arguments
  bool overlaps = false, persistent = false, prepares = false;
  Location where;
};

// A space, and how to build and launch each of its configurations.
struct Kernel : SpaceSpec {
  std::shared_ptr<const Snapshot> sources;
  std::shared_ptr<const DeviceCode> code;     // what of them is compiled
  std::vector<std::string> backends, dtypes;  // empty means all
  std::vector<Formula> requirements;
  std::vector<Derived> derived;
  std::vector<std::string> specialize, unroll_factors;
  std::optional<std::vector<std::string>> prepared_by;  // parameters; if not set, the whole build
  bool deterministic = true;
  bool vouched = false;  // right at every shape, by its author's word; no part of the key
  std::map<std::string, std::vector<std::string>> flags;  // by backend
  std::vector<ArgumentSpec> arguments;                    // the template's, then its own
  std::vector<StepSpec> steps;
};

// Each is empty or 0 if the manifest leaves it open.
struct SearchSpec {
  std::string strategy;
  double budget = 0, fraction = 0, time_s = 0;
};

// Of a function that its caller runs. Its template has one kernel, with no source and no launch.
struct FunctionSpec {
  std::string toolchain;
  v1::Function::Standard standard;
};

// What tells a template's right outputs.
enum class Standard {
  kReference,  // a kernel of its own
  kDefault,    // the default configuration
  kAnswers,    // each output's `answer`
  kCaller,     // the answers in a capture
  kNothing,
};

struct Template : Outline {
  std::optional<FunctionSpec> function;
  std::string description;
  std::optional<Formula> flops, bytes;
  std::vector<Formula> requirements;
  std::vector<ArgumentSpec> arguments;
  Standard standard = Standard::kReference;
  Kernel reference;           // with any other standard, it has only a key and a place
  bool confidential = false;  // it names files of a user's data, which no message may show
  bool vouched = false;       // for its kernels, unless they say otherwise
  std::vector<Kernel> kernels;
  SearchSpec search;
  std::vector<std::string> notes;  // for whoever tunes it
  SourceFolder folder;

  bool runs_reference() const {
    return standard == Standard::kReference || standard == Standard::kDefault;
  }
  bool deterministic() const { return std::ranges::all_of(kernels, &Kernel::deterministic); }
};

// Loads a built-in template by its name, or one from a folder or a manifest file. Throws
// InvalidInput, naming the file, the line and the field.
Template LoadTemplate(const std::string& name);

// Reads a manifest from its text, or from a document that was translated from another format.
Template ReadManifest(SourceFolder folder, const std::string& file, const std::string& text);
Template ReadManifest(SourceFolder folder, const Field& root);

// Digests what a kernel's timings and verdicts depend on. The reference's key must be set.
std::string KernelKey(const Template& owner, const Kernel& kernel);

}  // namespace warptune
