// cuBLAS's headers are needed to build these peers, and its libraries only to run them.
#include "bench/gemm/peers.h"

#if __has_include(<cublasLt.h>)

#include <cublasLt.h>

#include "base/library.h"
#include "base/text.h"

// Calls a function of a Library with the type that cuBLAS's header gives it, and checks the status.
#define WT_CUBLAS(library, function, ...) \
  CallCublas<decltype(function)>(library, #function, __VA_ARGS__)

namespace warptune::bench {
namespace {

constexpr size_t kWorkspaceBytes = 32 << 20;  // What NVIDIA recommends for Hopper.
constexpr float kOne = 1, kZero = 0;

template <class Function, class... Arguments>
void CallCublas(const Library& library, const char* name, Arguments... arguments) {
  Function* function = nullptr;
  library.Bind(name, function);
  if (const cublasStatus_t status = function(arguments...); status != CUBLAS_STATUS_SUCCESS) {
    throw Unavailable("{} failed with status {}", name, static_cast<int>(status));
  }
}

Library LoadCublas(const Device& gpu, const std::string& stem) {
  if (gpu.info().emulated()) throw Unavailable("it cannot run on the emulator");
  const std::string file = fmt::format("{}.so.{}", stem, CUBLAS_VER_MAJOR);
  return Library(
      {file, Environment("CUDA_HOME") + "/lib64/" + file, "/usr/local/cuda/lib64/" + file});
}

cudaDataType CudaType(const DType& dtype) {
  return dtype.name == "f32" ? CUDA_R_32F : dtype.name == "f16" ? CUDA_R_16F : CUDA_R_16BF;
}

// cuBLAS is column-major, so both peers ask it for C' = B' A'.
class Cublas final : public Peer {
 public:
  explicit Cublas(Device& gpu)
      : library_(LoadCublas(gpu, "libcublas")), workspace_(gpu.Allocate(kWorkspaceBytes)) {
    WT_CUBLAS(library_, cublasCreate_v2, &handle_);
    WT_CUBLAS(library_, cublasSetStream_v2, handle_, static_cast<cudaStream_t>(gpu.stream()));
    WT_CUBLAS(library_, cublasSetWorkspace_v2, handle_, workspace_.get(), kWorkspaceBytes);
    library_.Bind("cublasDestroy_v2", destroy_);
  }
  ~Cublas() override { destroy_(handle_); }

  std::string Describe() const override {
    int version = 0;
    WT_CUBLAS(library_, cublasGetVersion_v2, handle_, &version);
    return fmt::format("cuBLAS {}, cublasGemmEx", version);
  }

  std::optional<Contender> Enter(const Workload& w) override {
    if (w.problem().fused) return std::nullopt;
    return w.Admit("cuBLAS", [this, &w, p = w.problem(), type = CudaType(w.dtype())] {
      CallCublas<GemmEx>(library_, "cublasGemmEx", handle_,
                         p.transposed_b ? CUBLAS_OP_T : CUBLAS_OP_N, CUBLAS_OP_N, p.n, p.m, p.k,
                         &kOne, w.b(), type, p.transposed_b ? p.k : p.n, w.a(), type, p.k, &kZero,
                         w.c(), type, p.n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    });
  }

 private:
  // The header overloads this one, so its type has to be spelt out. The cast checks the spelling.
  using GemmEx = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                const void*, const void*, cudaDataType, int, const void*,
                                cudaDataType, int, const void*, void*, cudaDataType, int,
                                cublasComputeType_t, cublasGemmAlgo_t);
  static_assert(std::is_pointer_v<decltype(static_cast<GemmEx*>(&cublasGemmEx))>);

  Library library_;
  Allocation workspace_;
  cublasHandle_t handle_ = nullptr;
  decltype(&cublasDestroy_v2) destroy_ = nullptr;
};

// Bias and GELU as cuBLASLt's own epilogue, with the fastest of the algorithms that it suggests.
class CublasLt final : public Peer {
 public:
  explicit CublasLt(Device& gpu)
      : library_(LoadCublas(gpu, "libcublasLt")), workspace_(gpu.Allocate(kWorkspaceBytes)) {
    WT_CUBLAS(library_, cublasLtCreate, &handle_);
    library_.Bind("cublasLtDestroy", destroy_);
  }
  ~CublasLt() override { destroy_(handle_); }

  std::string Describe() const override {
    decltype(&cublasLtGetVersion) version = nullptr;
    library_.Bind("cublasLtGetVersion", version);
    return fmt::format("cuBLASLt {}, the best of {} suggestions", version(), kSuggestions);
  }

  std::optional<Contender> Enter(const Workload& w) override {
    if (!w.problem().fused) return std::nullopt;
    const auto plan = std::make_shared<Plan>(MakePlan(w));
    std::optional<Contender> best;
    double best_us = 0;
    for (const cublasLtMatmulHeuristicResult_t& suggestion : Suggestions(*plan)) {
      Contender contender = w.Admit("cuBLASLt", [this, &w, plan, algorithm = suggestion.algo] {
        WT_CUBLAS(library_, cublasLtMatmul, handle_, &plan->operation, &kOne, w.b(), &plan->b,
                  w.a(), &plan->a, &kZero, w.c(), &plan->c, w.c(), &plan->c, &algorithm,
                  workspace_.get(), kWorkspaceBytes,
                  static_cast<cudaStream_t>(w.device().stream()));
      });
      const double time_us =
          std::min({contender.time_us(), contender.time_us(), contender.time_us()});
      if (!best || time_us < best_us) best = std::move(contender), best_us = time_us;
    }
    return best;
  }

 private:
  static constexpr int kSuggestions = 8;

  struct Plan {
    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatrixLayoutOpaque_t a, b, c;
  };

  Plan MakePlan(const Workload& w) const {
    const Case& p = w.problem();
    Plan plan{};
    WT_CUBLAS(library_, cublasLtMatmulDescInit_internal, &plan.operation, sizeof plan.operation,
              CUBLAS_COMPUTE_32F, CUDA_R_32F);
    const auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
      WT_CUBLAS(library_, cublasLtMatmulDescSetAttribute, &plan.operation, attribute, &value,
                sizeof(decltype(value)));
    };
    set(CUBLASLT_MATMUL_DESC_TRANSA, int32_t{p.transposed_b ? CUBLAS_OP_T : CUBLAS_OP_N});
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t{CUBLASLT_EPILOGUE_GELU_BIAS});
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, static_cast<const void*>(w.bias()));

    const auto lay_out = [&](cublasLtMatrixLayoutOpaque_t& layout, int64_t rows, int64_t columns) {
      WT_CUBLAS(library_, cublasLtMatrixLayoutInit_internal, &layout, sizeof layout,
                CudaType(w.dtype()), columns, rows, columns);
    };
    lay_out(plan.a, p.m, p.k);
    lay_out(plan.b, p.transposed_b ? p.n : p.k, p.transposed_b ? p.k : p.n);
    lay_out(plan.c, p.m, p.n);
    return plan;
  }

  std::vector<cublasLtMatmulHeuristicResult_t> Suggestions(Plan& plan) const {
    cublasLtMatmulPreferenceOpaque_t preference{};
    WT_CUBLAS(library_, cublasLtMatmulPreferenceInit_internal, &preference, sizeof preference);
    WT_CUBLAS(library_, cublasLtMatmulPreferenceSetAttribute, &preference,
              CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &kWorkspaceBytes, sizeof kWorkspaceBytes);
    std::vector<cublasLtMatmulHeuristicResult_t> suggestions(kSuggestions);
    int count = 0;
    WT_CUBLAS(library_, cublasLtMatmulAlgoGetHeuristic, handle_, &plan.operation, &plan.b, &plan.a,
              &plan.c, &plan.c, &preference, kSuggestions, suggestions.data(), &count);
    if (count == 0) throw Unavailable("cuBLASLt has no algorithm for this case");
    suggestions.resize(count);
    return suggestions;
  }

  Library library_;
  Allocation workspace_;
  cublasLtHandle_t handle_ = nullptr;
  decltype(&cublasLtDestroy) destroy_ = nullptr;
};

}  // namespace

std::unique_ptr<Peer> OpenCublas(Device& gpu) { return std::make_unique<Cublas>(gpu); }
std::unique_ptr<Peer> OpenCublasLt(Device& gpu) { return std::make_unique<CublasLt>(gpu); }

}  // namespace warptune::bench

#else

namespace warptune::bench {

std::unique_ptr<Peer> OpenCublas(Device& /*gpu*/) {
  throw Unavailable("the benchmark was built without cuBLAS's headers");
}
std::unique_ptr<Peer> OpenCublasLt(Device& gpu) { return OpenCublas(gpu); }

}  // namespace warptune::bench

#endif
