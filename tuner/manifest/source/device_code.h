#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "tuner/manifest/sources.h"

namespace warptune {

// Names that a source declares for itself, so that a build must keep its own out of the way.
struct OwnNames {
  std::set<std::string> globals;
  std::set<std::string> standard_types, standard_macros;  // such as uint64_t, and M_PI
  std::set<std::string> template_parameters;
  std::set<std::string> macros;  // that it undefines, or defines without asking first
};

// A kernel's sources as compilers get them. They are examined on first use. Thread-safe.
class DeviceCode {
 public:
  // `mentioned` is text from the manifest whose words may name things in the sources.
  DeviceCode(std::shared_ptr<const Snapshot> sources, std::string mentioned)
      : whole_(std::move(sources)), mentioned_(std::move(mentioned)) {}

  // Without their host code, and with the digest of the whole. Where a kernel may call functions
  // that have no `__device__`, as on the CPU, only a whole program loses anything.
  std::shared_ptr<const Snapshot> Sources(bool needs_qualifiers) const;

  const OwnNames& own_names() const { return Examined().own_names; }

  // Those of CUB and the like that the sources include.
  const std::set<std::string>& library_headers() const { return Examined().library_headers; }

  // Whether the sources may name any of these. The CPU's compiler is quicker without them.
  bool may_use_vector_types() const { return Examined().may_use_vector_types; }
  bool may_use_intrinsics() const { return Examined().may_use_intrinsics; }

 private:
  struct Findings {
    std::shared_ptr<const Snapshot> without_host_code;
    bool is_program = false;
    OwnNames own_names;
    std::set<std::string> library_headers;
    bool may_use_vector_types = true, may_use_intrinsics = true;
  };

  const Findings& Examined() const;

  std::shared_ptr<const Snapshot> whole_;
  std::string mentioned_;
  mutable std::once_flag once_;
  mutable Findings findings_;
};

}  // namespace warptune
