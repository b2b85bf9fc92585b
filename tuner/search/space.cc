#include "tuner/search/space.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace warptune {
namespace {

constexpr size_t kMaxListedPoints = 1'000'000;

// Why the kernel cannot take the problem; nothing if it can.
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

Value::List ListValues(const ParameterSpec& parameter, const Scope& scope) {
  const Value listed = parameter.values.Evaluate(scope);
  const Location& where = parameter.values.where;
  Value::List values;
  std::set<std::string> seen;
  for (const Value& value : listed.is_list() ? listed.AsList() : Value::List{listed}) {
    // A value becomes a macro, so anything else would be code.
    if (!value.is_number() && !(value.is_string() && IsIdentifier(value.AsString()))) {
      throw where.Complain(value.Repr() + " is not a number, a boolean or a word");
    }
    if (seen.insert(value.Repr()).second) values.push_back(value);
  }
  if (values.empty()) throw where.Complain("the space is empty: there are no values");
  return values;
}

std::optional<uint32_t> IndexOf(const Value::List& values, const Value& value) {
  const auto found = std::ranges::find(values, value);
  if (found == values.end()) return std::nullopt;
  return found - values.begin();
}

// A depth-first walk over a kernel's configurations.
struct SpaceWalk {
  const KernelSpace& space;
  const KernelSpace::Visitor& visit;
  std::vector<std::vector<const Formula*>> due;  // by the number of parameters that have a value
  Scope scope;
  int64_t steps_left;
  std::vector<uint32_t> digits;

  // An `error` is raised only if the configuration survives all the other constraints.
  bool Descend(std::exception_ptr error) {
    if (--steps_left < 0) return false;
    const size_t depth = digits.size();
    for (const Formula* constraint : due[depth]) {
      try {
        if (!constraint->Holds(scope)) return true;
      } catch (const Error&) {
        if (!error) error = std::current_exception();
      }
    }
    if (depth == space.values().size()) {
      if (error) std::rethrow_exception(error);
      return visit(digits);
    }
    digits.push_back(0);
    for (const Value& value : space.values()[depth]) {
      scope.Set(space.kernel().parameters[depth].name, value);
      if (!Descend(error)) return false;
      ++digits[depth];
    }
    digits.pop_back();
    return true;
  }
};

bool IsEmpty(const KernelSpace& space, size_t constraints = SIZE_MAX) {
  return space.Enumerate([](const auto&) { return false; }, constraints);
}

}  // namespace

KernelSpace::KernelSpace(const Kernel& kernel, const Scope& scope)
    : kernel_(&kernel), scope_(&scope) {
  for (const ParameterSpec& parameter : kernel.parameters) {
    values_.push_back(ListValues(parameter, scope));
  }
}

double KernelSpace::volume() const {
  double volume = 1;
  for (const Value::List& list : values_) volume *= static_cast<double>(list.size());
  return volume;
}

Scope KernelSpace::Bind(const std::vector<uint32_t>& digits) const {
  Scope scope(scope_);
  for (size_t i = 0; i < digits.size(); ++i) {
    scope.Set(kernel_->parameters[i].name, values_[i][digits[i]]);
  }
  return scope;
}

const Formula* KernelSpace::Broken(const std::vector<uint32_t>& digits) const {
  const Scope scope = Bind(digits);
  std::exception_ptr error;
  for (const Formula& constraint : kernel_->constraints) {
    try {
      if (!constraint.Holds(scope)) return &constraint;
    } catch (const Error&) {
      if (!error) error = std::current_exception();
    }
  }
  if (error) std::rethrow_exception(error);
  return nullptr;
}

std::vector<uint32_t> KernelSpace::DeclaredDefault() const {
  std::vector<uint32_t> digits(values_.size());
  for (size_t i = 0; i < digits.size(); ++i) {
    const std::optional<Formula>& formula = kernel_->parameters[i].default_value;
    if (!formula) continue;
    const Value value = formula->Evaluate(*scope_);
    const auto index = IndexOf(values_[i], value);
    if (!index) {
      throw formula->where.Complain(
          fmt::format("{} is not among the values {}", value.Repr(), Value(values_[i]).Repr()));
    }
    digits[i] = *index;
  }
  return digits;
}

bool KernelSpace::Enumerate(const Visitor& visit, size_t constraints, int64_t max_steps) const {
  SpaceWalk walk{*this, visit, {}, Scope(scope_), max_steps};
  walk.due.resize(values_.size() + 1);
  for (size_t i = 0; i < std::min(constraints, kernel_->constraints.size()); ++i) {
    const std::set<std::string> names = FreeNames(kernel_->constraints[i].tree);
    size_t depth = values_.size();
    while (depth > 0 && !names.contains(kernel_->parameters[depth - 1].name)) --depth;
    walk.due[depth].push_back(&kernel_->constraints[i]);
  }
  return walk.Descend(nullptr);
}

Space::Space(const Problem& problem) : problem_(&problem) {
  std::vector<std::string> objections;
  for (const Kernel& kernel : problem.source().kernels) {
    if (const auto objection = Objection(kernel, problem)) {
      objections.push_back(kernel.name + " " + *objection);
    } else {
      kernels_.emplace_back(kernel, problem.scope());
    }
  }
  if (kernels_.empty()) {
    throw problem.source().kernels.front().where.Complain(
        "the space is empty, as no kernel takes this problem: " + Join(objections, "; "));
  }
}

std::optional<std::vector<Point>> Space::List() const {
  std::vector<Point> points;
  for (uint32_t kernel = 0; kernel < kernels_.size(); ++kernel) {
    const bool finished = kernels_[kernel].Enumerate([&](const std::vector<uint32_t>& digits) {
      points.push_back({kernel, digits});
      return points.size() <= kMaxListedPoints;
    });
    if (!finished) return std::nullopt;
  }
  if (points.empty()) RequirePoints();
  return points;
}

std::vector<Point> Space::Sample(size_t count, Random& random) const {
  constexpr size_t kTriesPerPoint = 100;
  std::set<Point> seen;
  std::vector<Point> points;
  for (size_t tries = 0; points.size() < count && tries < count * kTriesPerPoint; ++tries) {
    Point point{static_cast<uint32_t>(random.Below(kernels_.size()))};
    const KernelSpace& space = kernels_[point.kernel];
    for (const Value::List& list : space.values())
      point.digits.push_back(random.Below(list.size()));
    if (space.Broken(point.digits) == nullptr && seen.insert(point).second) points.push_back(point);
  }
  return points;
}

std::vector<Point> Space::KernelDefaults() const {
  std::vector<Point> points;
  for (uint32_t kernel = 0; kernel < kernels_.size(); ++kernel) {
    Point point{kernel, kernels_[kernel].DeclaredDefault()};
    if (kernels_[kernel].Broken(point.digits) == nullptr) points.push_back(std::move(point));
  }
  return points;
}

std::optional<Point> Space::Default(const std::function<bool(const Point&)>& usable) const {
  const auto may_default = [&](uint32_t kernel) {
    const std::optional<Formula>& when = kernels_[kernel].kernel().default_when;
    return !when || when->Holds(problem_->scope());
  };
  for (const Point& point : KernelDefaults()) {
    if (may_default(point.kernel) && (!usable || usable(point))) return point;
  }
  std::optional<Point> found;
  for (uint32_t kernel = 0; kernel < kernels_.size() && !found; ++kernel) {
    if (!may_default(kernel)) continue;
    kernels_[kernel].Enumerate([&](const std::vector<uint32_t>& digits) {
      if (Point point{kernel, digits}; !usable || usable(point)) found = std::move(point);
      return !found;
    });
  }
  return found;
}

std::optional<Point> Space::Find(const v1::Candidate& candidate) const {
  const auto space = std::ranges::find_if(kernels_, [&](const KernelSpace& each) {
    return each.kernel().key == candidate.kernel_key() && each.kernel().name == candidate.kernel();
  });
  if (space == kernels_.end() || space->values().size() != candidate.config().size()) {
    return std::nullopt;
  }
  Point point{static_cast<uint32_t>(space - kernels_.begin())};
  for (size_t i = 0; i < space->values().size(); ++i) {
    const auto setting = candidate.config().find(space->kernel().parameters[i].name);
    if (setting == candidate.config().end()) return std::nullopt;
    const auto index = IndexOf(space->values()[i], Value(setting->second));
    if (!index) return std::nullopt;
    point.digits.push_back(*index);
  }
  if (space->Broken(point.digits) != nullptr) return std::nullopt;
  return point;
}

v1::Candidate Space::ToCandidate(const Point& point) const {
  const KernelSpace& space = kernels_[point.kernel];
  v1::Candidate candidate;
  candidate.set_kernel(space.kernel().name);
  candidate.set_kernel_key(space.kernel().key);
  const Scope config = space.Bind(point.digits);
  for (const auto& [name, value] : config.entries()) {
    (*candidate.mutable_config())[name] = value.ToProto();
  }
  return candidate;
}

void Space::RequirePoints() const {
  if (!std::ranges::all_of(kernels_, [](const KernelSpace& space) { return IsEmpty(space); })) {
    return;
  }
  const KernelSpace& last = kernels_.back();
  const std::vector<Formula>& constraints = last.kernel().constraints;
  size_t culprit = 0;
  while (culprit + 1 < constraints.size() && !IsEmpty(last, culprit + 1)) ++culprit;
  throw constraints[culprit].where.Complain(fmt::format(
      "the space is empty: no configuration of {} {}meets \"{}\"", last.kernel().name,
      culprit == 0 ? "" : "that the earlier constraints leave ", constraints[culprit].text));
}

std::string FormatCandidate(const v1::Candidate& candidate) {
  return std::string(Trim(candidate.kernel() + " " + FormatSettings(candidate.config())));
}

}  // namespace warptune
