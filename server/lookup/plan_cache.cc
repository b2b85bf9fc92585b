#include "server/lookup/plan_cache.h"

#include "expr/setting.h"
#include "runtime/launch.h"

namespace warptune {
namespace {

// Whether planning at this shape would give the same plan. If it would fail instead, the planner
// has to say where in the manifest.
bool Serves(const v1::LaunchPlan& plan, const Kernel& kernel, const Scope& scope) try {
  if (FailedGuard(plan, scope) != nullptr) return false;
  for (const Derived& derived : kernel.derived) derived.formula.Evaluate(scope);
  for (const v1::Argument& argument : plan.arguments()) {
    if (argument.absent()) continue;
    if (argument.kind() == v1::Argument::SCALAR) {
      const Value* given = argument.has_value() ? nullptr : scope.Find(argument.name());
      ToWord(GetDType(argument.dtype()), given ? *given : Evaluate(argument.value(), scope));
    } else if (argument.kind() == v1::Argument::TENSOR_MAP) {
      for (const v1::Expr& size : argument.tensor_map().box()) {
        if (Evaluate(size, scope).AsInteger() < 0) return false;
      }
    } else {
      BufferLayout::Of(argument, scope);
    }
  }
  for (const v1::Step& step : plan.steps()) GeometryOf(step, scope);
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace

std::shared_ptr<const Planned> PlanCache::OfPoint(const Space& space, const Point& point) {
  const KernelSpace& kernel = space.kernels()[point.kernel];
  std::string choices;
  for (size_t i = 0; i < point.digits.size(); ++i) {
    choices += kernel.values()[i][point.digits[i]].Repr();
    // Each word that is listed becomes a macro, and the list can depend on the shape.
    for (const Value& value : kernel.values()[i]) {
      if (value.is_string()) choices += " " + value.AsString();
    }
    choices += ',';
  }
  return Find(space.problem(), space.kernel(point.kernel), kernel.Bind(point.digits), choices,
              [&] { return PlanPoint(space, point); });
}

std::shared_ptr<const Planned> PlanCache::OfReference(const Problem& problem) {
  const auto make = [&] { return PlanReference(problem); };
  if (problem.source().standard != Standard::kReference) {
    return std::make_shared<const Planned>(make());
  }
  return Find(problem, problem.source().reference, problem.scope(), "as the reference", make);
}

std::shared_ptr<const Planned> PlanCache::Find(const Problem& problem, const Kernel& kernel,
                                               const Scope& scope, const std::string& choices,
                                               const std::function<Planned()>& make) {
  const v1::Problem& spec = problem.spec();
  std::string key =
      fmt::format("{} {} {} {} {} {} {}", problem.source().name, kernel.name, problem.device().id(),
                  spec.dtype(), spec.alignment(), FormatSettings(spec.options()), choices);
  for (const std::string& name : kernel.specialize) key += " " + scope.Find(name)->Repr();

  std::shared_ptr<const Entry> entry = entries_.Get(key);
  if (!entry || entry->source.lock().get() != &problem.source() ||
      !Serves(entry->planned.plan, kernel, scope)) {
    entry = std::make_shared<const Entry>(Entry{problem.shared_source(), make()});
    entries_.Put(key, entry);
  }
  return {entry, &entry->planned};
}

}  // namespace warptune
