#include "tuner/search/space.h"

#include <algorithm>

#include "base/text.h"

namespace warptune {
namespace {

std::vector<KernelSpace> KernelsFor(const Problem& problem) {
  std::vector<KernelSpace> kernels;
  std::vector<std::string> objections;
  for (const Kernel& kernel : problem.source().kernels) {
    if (const auto objection = Objection(kernel, problem)) {
      objections.push_back(kernel.name + " " + *objection);
    } else {
      kernels.emplace_back(kernel, problem.scope());
    }
  }
  if (!kernels.empty()) return kernels;
  throw problem.source().kernels.front().where.Complain(
      "the space is empty, as no kernel takes this problem: " + Join(objections, "; "));
}

}  // namespace

Space::Space(const Problem& problem) : ConfigSpace(KernelsFor(problem)), problem_(&problem) {}

std::optional<std::string> Objection(const Kernel& kernel, const Problem& problem) {
  const auto excludes = [](const std::vector<std::string>& allowed, const std::string& name) {
    return !allowed.empty() && std::ranges::count(allowed, name) == 0;
  };
  if (excludes(kernel.backends, problem.device().backend())) {
    return "is for " + Join(kernel.backends);
  }
  if (excludes(kernel.dtypes, problem.spec().dtype())) return "is for " + Join(kernel.dtypes);
  if (problem.spec().deterministic() && !kernel.deterministic) return "is not deterministic";
  for (const Formula& requirement : kernel.requirements) {
    if (!requirement.Holds(problem.scope())) return "requires " + requirement.text;
  }
  return std::nullopt;
}

}  // namespace warptune
