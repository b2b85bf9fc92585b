#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "tuner/build/worker.h"

namespace warptune {

// The GPUs that Host::ForArch() knows.
std::vector<std::string> GpuArchs();

// This host's devices and compilers. Each backend is probed once, when first needed, and in a child
// process: a broken driver takes nothing else down, and this process never holds a GPU context.
// Thread-safe.
class Host {
 public:
  explicit Host(WorkerProgram program = {}) : program_(std::move(program)) {}

  const WorkerProgram& program() const { return program_; }

  // With its compiler, even if it has no device.
  internal::BackendReport Report(const std::string& backend);

  // Those that have a compiler: GPUs first, then the CPU.
  std::vector<v1::Device> Devices();

  // By id or UUID; the first of Devices() if `name` is empty. Throws InvalidInput if there is no
  // such device, and Unavailable if it has no compiler and needs one.
  v1::Device Find(const std::string& name, bool needs_compiler = true);

  // A typical device of an architecture, to compile for. It need not be attached.
  v1::Device ForArch(const std::string& arch);

 private:
  const internal::BackendReport& Probe(const std::string& backend, bool always_find_compiler);

  WorkerProgram program_;
  std::mutex mutex_;
  std::map<std::pair<std::string, bool>, internal::BackendReport> reports_;
};

}  // namespace warptune
