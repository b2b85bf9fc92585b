#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tuner/manifest/formula.h"
#include "tuner/manifest/sources.h"
#include "warptune/internal/worker.pb.h"

namespace warptune {

// A manifest, checked and with its sources read. docs/templates.md describes each field.

struct OptionSpec {
  std::string name;
  Value::List values;
  Value default_value;

  // Only an expression option has these. Its `values` are then the names of its presets, and a
  // problem's value is one of those or a RealFunction's canonical text.
  std::vector<std::string> variables;
  std::map<std::string, std::string> presets;

  bool is_expression() const { return !variables.empty(); }
};

struct GeneratorSpec {
  internal::Generator::Kind kind;
  std::optional<Formula> low, high;
  Location where;
};

struct ArgumentSpec {
  std::string name;
  v1::Argument::Kind kind;
  std::optional<Formula> when, dtype;
  std::vector<Formula> dims, strides;
  std::optional<Formula> value, example;
  std::vector<GeneratorSpec> inputs;
  std::optional<Formula> relative_tolerance, absolute_tolerance;
  bool zeroed = false;
  uint32_t mapped_buffer = 0;  // these three are a tensor map's
  std::vector<Formula> box;
  std::optional<Formula> swizzle;
  Location where;
};

struct StepSpec {
  std::string entry;
  std::vector<Formula> grid, block, cluster;
  std::optional<Formula> shared_bytes, when;
  std::vector<uint32_t> arguments;  // indices into Kernel::arguments
  Location where;
};

struct ParameterSpec {
  std::string name;
  Formula values;
  std::optional<Formula> default_value;
};

struct Derived {
  std::string name;
  Formula formula;
};

struct Kernel {
  std::string name;
  std::string key;  // of all that its results depend on; the value lists are no part of it
  std::shared_ptr<const Snapshot> sources;
  std::vector<std::string> backends, dtypes;  // empty means all
  std::vector<Formula> requirements, constraints;
  std::vector<ParameterSpec> parameters;
  std::optional<Formula> default_when;
  std::vector<Derived> derived;
  std::vector<std::string> specialize;
  bool deterministic = true;
  std::map<std::string, std::vector<std::string>> flags;  // by backend
  std::vector<ArgumentSpec> arguments;                    // the template's, then its own
  std::vector<StepSpec> steps;
  Location where;
};

struct Template {
  std::string name, description;
  std::vector<std::string> shape, dtypes;
  std::map<std::string, int64_t> shape_defaults;
  std::optional<Formula> flops, bytes;
  std::vector<Formula> requirements;
  std::vector<OptionSpec> options;
  std::vector<ArgumentSpec> arguments;
  Kernel reference;
  std::vector<Kernel> kernels;
  SourceFolder folder;
};

inline const std::vector<std::string> kBackends = {"cuda", "hip", "cpu"};

// Loads a built-in template by its name, or one from a folder or a manifest file. Throws
// InvalidInput, naming the file, the line and the field.
Template LoadTemplate(const std::string& name);

// Digests what a kernel's timings and verdicts depend on. The reference's key must be set.
std::string KernelKey(const Template& owner, const Kernel& kernel);

}  // namespace warptune
