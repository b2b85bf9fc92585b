// cuBLAS is column-major, so both peers ask it for C' = B' A': its A is our B.
#include <algorithm>

#include "base/library.h"
#include "bench/gemm/cublas_abi.h"
#include "bench/gemm/peers.h"
#include "runtime/gpu/driver.h"
#include "tuner/worker/cuda_libraries.h"

namespace warptune::bench {
namespace {

using namespace cublas;

constexpr size_t kWorkspaceBytes = 32 << 20;  // What NVIDIA recommends for Hopper.
constexpr float kOne = 1, kZero = 0;

struct CublasApi {
  CublasApi() : library(CudaLibraryPaths("cublas", "cublas", GpuDriver(gpu::Api::kCuda).Version().first)) {
#define X(symbol, ...) library.Bind(#symbol, symbol);
    WARPTUNE_CUBLAS_FUNCTIONS(X)
#undef X
  }

  Library library;
#define X(symbol, ...) std::add_pointer_t<__VA_ARGS__> symbol = nullptr;
  WARPTUNE_CUBLAS_FUNCTIONS(X)
#undef X
};

void CheckCublas(const char* function, int status) {
  if (status != kSuccess) throw Unavailable("{} failed with status {}", function, status);
}

// Calls a function of `api_`, and checks its status.
#define WT_CUBLAS(function, ...) CheckCublas(#function, api_.function(__VA_ARGS__))

using CublasObject = std::shared_ptr<void>;

template <class Create, class... Arguments>
CublasObject NewObject(const char* name, Create create, int (*destroy)(Handle),
                       Arguments... arguments) {
  Handle handle = nullptr;
  CheckCublas(name, create(&handle, arguments...));
  return {handle, destroy};
}

template <class Value>
void SetAttribute(int (*set)(Handle, int, const void*, size_t), const CublasObject& object,
                  Attribute<Value> attribute, std::type_identity_t<Value> value) {
  CheckCublas("setting an attribute", set(object.get(), attribute.id, &value, sizeof(Value)));
}

int CudaType(const DType& dtype) {
  return dtype.name == "f32" ? kF32 : dtype.name == "f16" ? kF16 : kBF16;
}

class Cublas final : public Peer {
 public:
  explicit Cublas(Device& gpu)
      : workspace_(gpu.Allocate(kWorkspaceBytes)),
        handle_(NewObject("cublasCreate", api_.cublasCreate_v2, api_.cublasDestroy_v2)) {
    // In this order, because setting the stream resets the workspace.
    WT_CUBLAS(cublasSetStream_v2, handle_.get(), gpu.stream());
    WT_CUBLAS(cublasSetWorkspace_v2, handle_.get(), workspace_.get(), kWorkspaceBytes);
  }

  std::string Describe() const override {
    int version = 0;
    WT_CUBLAS(cublasGetVersion_v2, handle_.get(), &version);
    return fmt::format("cublasGemmEx of {}, version {}", api_.library.path().native(), version);
  }

  std::optional<Contender> Enter(const Workload& w) override {
    if (w.problem().fused) return std::nullopt;
    return w.Admit("cuBLAS", [this, &w, p = w.problem(), type = CudaType(w.dtype())] {
      WT_CUBLAS(cublasGemmEx, handle_.get(), p.transposed_b ? kTransposed : kAsStored, kAsStored,
                p.n, p.m, p.k, &kOne, w.b(), type, p.transposed_b ? p.k : p.n, w.a(), type, p.k,
                &kZero, w.c(), type, p.n, kComputeF32, kDefaultAlgorithm);
    });
  }

 private:
  CublasApi api_;
  Allocation workspace_;
  CublasObject handle_;
};

// Bias and GELU as cuBLASLt's own epilogue, with the fastest of the algorithms that it suggests.
class CublasLt final : public Peer {
 public:
  explicit CublasLt(Device& gpu)
      : workspace_(gpu.Allocate(kWorkspaceBytes)),
        handle_(NewObject("cublasLtCreate", api_.cublasLtCreate, api_.cublasLtDestroy)) {}

  std::string Describe() const override {
    return fmt::format("version {}, the best of {} suggestions", api_.cublasLtGetVersion(),
                       kSuggestions);
  }

  std::optional<Contender> Enter(const Workload& w) override {
    if (!w.problem().fused) return std::nullopt;
    const Plan plan = MakePlan(w);
    std::optional<Contender> best;
    double best_us = 0;
    std::string refusal = "it suggests none";
    for (const Suggestion& suggestion : Suggestions(plan)) {
      try {
        Contender contender = Admit(w, plan, suggestion.algorithm);
        const double time_us =
            std::min({contender.time_us(), contender.time_us(), contender.time_us()});
        if (!best || time_us < best_us) best = std::move(contender), best_us = time_us;
      } catch (const Error& error) {
        refusal = error.what();  // A suggestion is no promise, and the next one may work.
      }
    }
    if (!best) throw Unavailable("cuBLASLt has no algorithm for this case: {}", refusal);
    return best;
  }

 private:
  static constexpr int kSuggestions = 8;

  struct Plan {
    CublasObject operation, a, b, c;
  };

  Plan MakePlan(const Workload& w) const {
    const Case& p = w.problem();
    const CublasObject operation =
        NewObject("cublasLtMatmulDescCreate", api_.cublasLtMatmulDescCreate,
                  api_.cublasLtMatmulDescDestroy, kComputeF32, kF32);
    const auto set = api_.cublasLtMatmulDescSetAttribute;
    SetAttribute(set, operation, kTransposeA, p.transposed_b ? kTransposed : kAsStored);
    SetAttribute(set, operation, kEpilogue, kBiasAndGelu);
    SetAttribute(set, operation, kBias, w.bias());

    const auto row_major = [&](int64_t height, int64_t width) {
      return NewObject("cublasLtMatrixLayoutCreate", api_.cublasLtMatrixLayoutCreate,
                       api_.cublasLtMatrixLayoutDestroy, CudaType(w.dtype()), width, height, width);
    };
    return {operation, row_major(p.m, p.k),
            p.transposed_b ? row_major(p.n, p.k) : row_major(p.k, p.n), row_major(p.m, p.n)};
  }

  std::vector<Suggestion> Suggestions(const Plan& plan) const {
    const CublasObject preference =
        NewObject("cublasLtMatmulPreferenceCreate", api_.cublasLtMatmulPreferenceCreate,
                  api_.cublasLtMatmulPreferenceDestroy);
    SetAttribute(api_.cublasLtMatmulPreferenceSetAttribute, preference, kMaxWorkspaceBytes,
                 kWorkspaceBytes);
    std::vector<Suggestion> suggestions(kSuggestions);
    int count = 0;
    WT_CUBLAS(cublasLtMatmulAlgoGetHeuristic, handle_.get(), plan.operation.get(), plan.b.get(),
              plan.a.get(), plan.c.get(), plan.c.get(), preference.get(), kSuggestions,
              suggestions.data(), &count);
    suggestions.resize(count);
    std::erase_if(suggestions, [](const Suggestion& one) { return one.status != kSuccess; });
    return suggestions;
  }

  Contender Admit(const Workload& w, const Plan& plan, const Algorithm& algorithm) const {
    return w.Admit("cuBLASLt", [this, &w, plan, algorithm] {
      WT_CUBLAS(cublasLtMatmul, handle_.get(), plan.operation.get(), &kOne, w.b(), plan.b.get(),
                w.a(), plan.a.get(), &kZero, w.c(), plan.c.get(), w.c(), plan.c.get(), &algorithm,
                workspace_.get(), kWorkspaceBytes, w.device().stream());
    });
  }

  CublasApi api_;
  Allocation workspace_;
  CublasObject handle_;
};

}  // namespace

std::unique_ptr<Peer> OpenCublas(Device& gpu) { return std::make_unique<Cublas>(gpu); }
std::unique_ptr<Peer> OpenCublasLt(Device& gpu) { return std::make_unique<CublasLt>(gpu); }

}  // namespace warptune::bench
