#include "tuner/measure/ceilings.h"

#include "tuner/measure/check.h"
#include "tuner/measure/lease.h"
#include "tuner/measure/worker_runner.h"

namespace warptune {
namespace {

constexpr size_t kMostProbePoints = 16;

std::shared_ptr<const Template> LoadProbe(const std::string& manifest) {
  SourceFolder folder = SourceFolder::Builtin("ceilings");
  const std::string text = folder.Read(manifest).value();
  return std::make_shared<const Template>(ReadManifest(std::move(folder), manifest, text));
}

// Nothing if the device has no instructions for the dtype.
std::optional<Space> SpaceIfAny(const Problem& problem) try {
  return Space(problem);
} catch (const Error& error) {
  if (error.code() != Error::Code::kInvalidInput) throw;
  return std::nullopt;
}

// The best single run of each kernel. Noise only ever slows a run, so that is the nearest to what
// the device can do.
std::vector<Ceiling> RunProbe(const Problem& problem, const Formula& work, CompilePool& pool,
                              const std::function<void()>& waiting, const std::stop_token& stop) {
  const std::optional<Space> suited = SpaceIfAny(problem);
  if (!suited) return {};
  const Space& space = *suited;
  WorkerRunner runner(problem, pool, Timeouts(problem.device()), waiting, stop);
  BuildStream builds(pool, space, kDefaultCompileTimeoutS);
  for (const Point& point : CoveringPoints(space, kMostProbePoints, 0)) builds.Add(point);
  runner.Prepare();

  std::vector<Ceiling> ceilings(space.kernels().size());
  for (const BuiltPoint& built : builds.Finish(stop)) {
    const internal::Reply reply = runner.Run(internal::Run::TRIAL, built);
    Ceiling& ceiling = ceilings[built.point.kernel];
    ceiling.method = space.ToCandidate(built.point).kernel();
    if (reply.has_timing()) {
      const double per_s = work.EvaluateFloat(problem.scope()) / reply.timing().min_us() * 1e6;
      ceiling.per_s = std::max(ceiling.per_s, per_s);
    }
    ceiling.fault = ceiling.per_s > 0 ? "" : reply.failure().message();
  }
  return ceilings;
}

}  // namespace

std::vector<Ceiling> MeasureCeilings(const v1::Device& device, CompilePool& pool,
                                     const std::function<void()>& waiting,
                                     const std::stop_token& stop) {
  if (device.emulated()) throw InvalidInput("{} is emulated, and has no ceilings", device.id());
  const UniqueFd lease = LeaseDevice(device, waiting, stop);
  std::vector<Ceiling> all;

  const std::shared_ptr<const Template> bandwidth = LoadProbe("bandwidth.toml");
  for (const bool copy : {false, true}) {
    v1::Query query;
    query.set_cache(v1::COLD);
    (*query.mutable_options())["copy"] = Value(copy).Text();
    for (Ceiling& ceiling :
         RunProbe({bandwidth, query, device}, *bandwidth->bytes, pool, waiting, stop)) {
      ceiling.method = copy ? "copy" : "read";
      all.push_back(std::move(ceiling));
    }
  }

  const std::shared_ptr<const Template> arithmetic = LoadProbe("arithmetic.toml");
  for (const std::string& dtype : arithmetic->dtypes) {
    v1::Query query;
    query.set_cache(v1::WARM);
    query.set_dtype(dtype);
    for (Ceiling& ceiling :
         RunProbe({arithmetic, query, device}, *arithmetic->flops, pool, waiting, stop)) {
      ceiling.dtype = dtype;
      all.push_back(std::move(ceiling));
    }
  }
  return all;
}

}  // namespace warptune
