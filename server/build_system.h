#pragma once

#include "base/home.h"
#include "tuner/build/compile_pool.h"

namespace warptune {

// A home's means of compiling: the host's toolchains, the binary cache and the pool.
struct BuildSystem {
  // The cache holds $WARPTUNE_CACHE_MB, by default 1024.
  explicit BuildSystem(const Home& home, WorkerProgram program = {});

  Host host;
  BinaryCache cache;
  CompilePool pool;
};

}  // namespace warptune
