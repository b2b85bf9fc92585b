// Runs a kernel's blocks on the CPU.
#pragma once

namespace wt::cpu {

static thread_local void* scratch;

// A run of consecutive blocks. Mirrors BlockRange in runtime/cpu/executor.cc.
struct BlockRange {
  dim3 grid, block;
  unsigned long long first, last;
  void* const* arguments;
  void* scratch;
};

// Out of line, or the compiler would optimise the whole kernel again at each level of Unpack.
template <auto kEntry, class... Parameters>
__attribute__((noinline)) static void run_threads(const BlockRange& range,
                                                  Parameters... parameters) {
  const dim3 grid = gridDim = range.grid;
  const dim3 block = blockDim = range.block;
  scratch = range.scratch;
  for (auto index = range.first; index < range.last; ++index) {
    blockIdx = {unsigned(index % grid.x), unsigned(index / grid.x % grid.y),
                unsigned(index / grid.x / grid.y)};
    for (unsigned z = 0; z < block.z; ++z) {
      for (unsigned y = 0; y < block.y; ++y) {
        for (unsigned x = 0; x < block.x; ++x) {
          threadIdx = {x, y, z};
          kEntry(parameters...);
        }
      }
    }
  }
}

// Reads the entry's parameters from `range.arguments`, one for each level of recursion.
template <auto kEntry, class Function>
struct Unpack;

template <auto kEntry>
struct Unpack<kEntry, void()> {
  template <class... Read>
  static __forceinline__ void run(const BlockRange& range, Read... read) {
    run_threads<kEntry>(range, read...);
  }
};

template <auto kEntry, class Next, class... Rest>
struct Unpack<kEntry, void(Next, Rest...)> {
  template <class... Read>
  static __forceinline__ void run(const BlockRange& range, Read... read) {
    // A struct need not have a default constructor.
    union Storage {
      Storage() {}
      ~Storage() {}
      Next value;
    } next;
    __builtin_memcpy(static_cast<void*>(&next), range.arguments[sizeof...(Read)], sizeof(Next));
    Unpack<kEntry, void(Rest...)>::run(range, read..., next.value);
  }
};

}  // namespace wt::cpu

// Defines the symbol through which the runtime launches an entry.
#define WT_EXPORT_ENTRY(label, ...)                                         \
  extern "C" __attribute__((visibility("default"))) void wt_blocks_##label( \
      const wt::cpu::BlockRange* wt_range) {                                \
    wt::cpu::Unpack<__VA_ARGS__, decltype(__VA_ARGS__)>::run(*wt_range);    \
  }

// Defines the symbol through which the runtime finds a __constant__ variable: its start and end.
#define WT_EXPORT_VARIABLE(variable)                                                          \
  extern "C" __attribute__((visibility("default"))) void* const wt_variable_##variable[2] = { \
      &variable, &variable + 1};
