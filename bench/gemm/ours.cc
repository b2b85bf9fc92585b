#include "bench/gemm/ours.h"

#include "runtime/backend.h"
#include "runtime/launch.h"

namespace warptune::bench {
namespace {

v1::Query QueryFor(const Workload& workload) {
  const Case& problem = workload.problem();
  v1::Query query;
  query.set_template_name("gemm");
  for (const int64_t size : {problem.m, problem.n, problem.k}) query.add_dimensions(size);
  query.set_dtype(std::string(workload.dtype().name));
  query.set_device(workload.device().info().id());
  auto& options = *query.mutable_options();
  options["layout"] = problem.transposed_b ? "nt" : "nn";
  if (problem.fused) options["bias"] = "true", options["epilogue"] = "gelu_tanh";
  return query;
}

// A launch, with all that must outlive it.
struct ServedKernel {
  std::unique_ptr<Module> module;
  Allocation workspace;
  std::optional<Launch> launch;
};

}  // namespace

Ours::Ours(const std::string& device) : service_(Home::Locate()) {
  BuildSystem build_system(Home::Locate());
  const v1::Device info = build_system.host.Find(device);
  device_ = OpenDevice(info.id());
  if (BackendOf(info).is_host) return;
  const Build hold = build_system.pool.Get(HoldRecipe(info));
  if (hold.failure) throw Failed("the hold kernel does not compile: {}", hold.failure->message());
  device_->UseHoldKernel(hold.binary.code());
}

Ours::Entry Ours::Tune(const Workload& workload, double time_s, uint32_t budget) {
  v1::TuneRequest tune;
  *tune.mutable_query() = QueryFor(workload);
  tune.set_time_s(time_s);
  tune.set_budget(budget);
  if (time_s > 0) service_.Tune(tune, [](const v1::Job&) { return true; });

  v1::LookupRequest lookup;
  *lookup.mutable_query() = tune.query();
  const v1::LookupResponse found = service_.Lookup(lookup);
  v1::GetBinaryRequest binary;
  binary.set_build_key(found.plan().build_key());

  Bindings bindings{.buffers = {{"a", workload.a()},
                                {"b", workload.b()},
                                {"bias", workload.bias()},
                                {"c", workload.c()}}};
  for (const auto& [name, size] : found.context().problem().shape()) {
    bindings.scope.Set(name, Value(int64_t{size}));
  }
  const auto served = std::make_shared<ServedKernel>();
  served->module = device_->Load(service_.GetBinary(binary).binary());
  if (const int64_t bytes = WorkspaceLayout::Of(found.plan(), bindings.scope).bytes; bytes > 0) {
    served->workspace = device_->Allocate(bytes);
    bindings.workspace = served->workspace.get();
  }
  served->launch.emplace(*device_, *served->module, found.plan(), bindings);
  return {workload.Admit("warptune", [served] { served->launch->Enqueue(); }),
          FormatCandidate(found.candidate()), found.match() == v1::LookupResponse::EXACT};
}

}  // namespace warptune::bench
