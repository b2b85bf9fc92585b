#include <malloc.h>

#include <algorithm>
#include <cstdlib>

#include "base/library.h"
#include "bench/gemm/peers.h"

namespace warptune::bench {
namespace {

float* Floats(std::byte* buffer) { return reinterpret_cast<float*>(buffer); }

bool IsPlainF32(const Workload& workload) {
  return workload.dtype().name == "f32" && !workload.problem().fused;
}

class OneDnn final : public Peer {
 public:
  explicit OneDnn(const v1::Device& cpu) : library_({"libdnnl.so.3", "libdnnl.so.2"}) {
    // Keep whatever it allocates in the heap, so that no call pays for page faults.
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
    library_.Bind("dnnl_sgemm", sgemm_);
    library_.Bind("dnnl_version", version_);
    void (*set_threads)(int) = nullptr;  // of the OpenMP runtime that it is linked with
    library_.Bind("omp_set_num_threads", set_threads);
    set_threads(static_cast<int>(cpu.units()));
  }

  std::string Describe() const override {
    const int* version = version_();
    return fmt::format("oneDNN {}.{}.{}", version[0], version[1], version[2]);
  }

  std::optional<Contender> Enter(const Workload& w) override {
    if (!IsPlainF32(w)) return std::nullopt;
    return w.Admit("oneDNN", [this, &w, p = w.problem()] {
      sgemm_('N', p.transposed_b ? 'T' : 'N', p.m, p.n, p.k, 1, Floats(w.a()), p.k, Floats(w.b()),
             p.transposed_b ? p.k : p.n, 0, Floats(w.c()), p.n);
    });
  }

 private:
  Library library_;
  int (*sgemm_)(char, char, int64_t, int64_t, int64_t, float, const float*, int64_t, const float*,
                int64_t, float, float*, int64_t) = nullptr;
  const int* (*version_)() = nullptr;
};

// OpenBLAS picks kernels by the CPU's model, so on one newer than itself it falls back to slow
// ones, and the environment may name slow ones too. Name the best that the instruction set allows.
Library LoadOpenBlas(const v1::Device& cpu) {
  const auto has = [&](const char* feature) {
    return std::ranges::count(cpu.features(), feature) > 0;
  };
  if (has("avx2")) {
    const bool is_amd = cpu.name().find("AMD") != std::string::npos;
    setenv("OPENBLAS_CORETYPE", has("avx512vl") ? "SkylakeX" : is_amd ? "Zen" : "Haswell", 1);
  } else {
    unsetenv("OPENBLAS_CORETYPE");
  }
  return Library({"libopenblas.so.0"});
}

class OpenBlas final : public Peer {
 public:
  explicit OpenBlas(const v1::Device& cpu) : library_(LoadOpenBlas(cpu)) {
    library_.Bind("cblas_sgemm", sgemm_);
    library_.Bind("cblas_sgemv", sgemv_);
    library_.Bind("openblas_get_config", config_);
    void (*set_threads)(int) = nullptr;
    library_.Bind("openblas_set_num_threads", set_threads);
    set_threads(static_cast<int>(cpu.units()));
  }

  std::string Describe() const override { return config_(); }  // It names the core type.

  std::optional<Contender> Enter(const Workload& w) override {
    if (!IsPlainF32(w)) return std::nullopt;
    return w.Admit("OpenBLAS", [this, &w, p = w.problem()] {
      const int m = p.m, n = p.n, k = p.k;
      const int b_rows = p.transposed_b ? n : k, b_columns = p.transposed_b ? k : n;
      if (m == 1) {  // What its users would call, and several times faster than its sgemm.
        sgemv_(kRowMajor, p.transposed_b ? kPlain : kTransposed, b_rows, b_columns, 1,
               Floats(w.b()), b_columns, Floats(w.a()), 1, 0, Floats(w.c()), 1);
      } else {
        sgemm_(kRowMajor, kPlain, p.transposed_b ? kTransposed : kPlain, m, n, k, 1, Floats(w.a()),
               k, Floats(w.b()), b_columns, 0, Floats(w.c()), n);
      }
    });
  }

 private:
  static constexpr int kRowMajor = 101, kPlain = 111, kTransposed = 112;

  Library library_;
  void (*sgemm_)(int, int, int, int, int, int, float, const float*, int, const float*, int, float,
                 float*, int) = nullptr;
  void (*sgemv_)(int, int, int, int, float, const float*, int, const float*, int, float, float*,
                 int) = nullptr;
  const char* (*config_)() = nullptr;
};

}  // namespace

std::unique_ptr<Peer> OpenOneDnn(Device& cpu) { return std::make_unique<OneDnn>(cpu.info()); }
std::unique_ptr<Peer> OpenOpenBlas(Device& cpu) { return std::make_unique<OpenBlas>(cpu.info()); }

}  // namespace warptune::bench
