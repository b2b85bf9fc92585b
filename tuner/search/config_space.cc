#include "tuner/search/config_space.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "expr/setting.h"

namespace warptune {
namespace {

constexpr size_t kMaxListedPoints = 1'000'000;

bool IsEmpty(const KernelSpace& space, size_t constraints = SIZE_MAX) {
  return space.Enumerate([](const auto&) { return false; }, constraints);
}

// Stands in for a space that is too large to list.
class SampledDomain final : public Domain {
 public:
  SampledDomain(const ConfigSpace& space, std::vector<Axes> axes)
      : space_(space), axes_(std::move(axes)) {}

  const std::vector<Axes>& kernels() const override { return axes_; }

  bool Contains(const Point& point) const override {
    return space_.kernels()[point.kernel].Broken(point.digits) == nullptr;
  }

  std::vector<Point> Sample(size_t count, Random& random) const override {
    return space_.Sample(count, random);
  }

  std::optional<size_t> size() const override { return std::nullopt; }

 private:
  const ConfigSpace& space_;
  std::vector<Axes> axes_;
};

}  // namespace

std::shared_ptr<const Domain> ConfigSpace::ToDomain() const {
  std::vector<Axes> axes(kernels_.size());
  for (size_t i = 0; i < kernels_.size(); ++i) {
    for (const Value::List& values : kernels_[i].values()) axes[i].push_back(AxisOf(values));
  }
  const auto listed = std::make_shared<ListedDomain>(axes);
  bool complete = ListedDomain::CanHold(axes);
  size_t room = kMaxListedPoints;
  for (uint32_t kernel = 0; kernel < kernels_.size() && complete; ++kernel) {
    complete = kernels_[kernel].Enumerate([&](const KernelSpace::Digits& digits) {
      listed->Add(kernel, digits);
      return room-- > 0;
    });
  }
  if (complete && listed->size() > 0) return listed;
  RequirePoints();
  if (Random random(0); Sample(1, random).empty()) {
    throw kernels_.front().kernel().where.Complain(
        "the space is too large to list, and no random configuration meets its constraints; "
        "declare the most constrained parameters first");
  }
  return std::make_shared<SampledDomain>(*this, std::move(axes));
}

std::vector<Point> ConfigSpace::Sample(size_t count, Random& random) const {
  std::set<Point> distinct;
  for (uint32_t kernel = 0; kernel < kernels_.size(); ++kernel) {
    for (auto& digits : kernels_[kernel].Draw(count / kernels_.size() + 1, random)) {
      distinct.insert({kernel, std::move(digits)});
    }
  }
  std::vector<Point> points(distinct.begin(), distinct.end());
  for (size_t left = points.size(); left > 1; --left) {
    std::swap(points[left - 1], points[random.Below(left)]);
  }
  points.resize(std::min(count, points.size()));
  return points;
}

std::vector<Point> ConfigSpace::KernelDefaults() const {
  std::vector<Point> points;
  for (uint32_t kernel = 0; kernel < kernels_.size(); ++kernel) {
    Point point{kernel, kernels_[kernel].DeclaredDefault()};
    if (kernels_[kernel].Broken(point.digits) == nullptr) points.push_back(std::move(point));
  }
  return points;
}

std::optional<Point> ConfigSpace::Default(const std::function<bool(const Point&)>& usable) const {
  const auto may_default = [&](uint32_t kernel) {
    const std::optional<Formula>& when = kernels_[kernel].kernel().default_when;
    return !when || when->Holds(kernels_[kernel].scope());
  };
  for (uint32_t kernel = 0; kernel < kernels_.size(); ++kernel) {
    if (!may_default(kernel)) continue;
    Point point{kernel, kernels_[kernel].DeclaredDefault()};
    if (!kernels_[kernel].Broken(point.digits) && (!usable || usable(point))) return point;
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

std::optional<Point> ConfigSpace::Find(const v1::Candidate& candidate) const {
  const auto space = std::ranges::find_if(kernels_, [&](const KernelSpace& each) {
    return each.kernel().key == candidate.kernel_key() && each.kernel().name == candidate.kernel();
  });
  if (space == kernels_.end() || space->values().size() != candidate.config().size()) {
    return std::nullopt;
  }
  const auto digits = space->DigitsOf(candidate.config());
  if (!digits || space->Broken(*digits) != nullptr) return std::nullopt;
  return Point{static_cast<uint32_t>(space - kernels_.begin()), *digits};
}

v1::Candidate ConfigSpace::ToCandidate(const Point& point) const {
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

void ConfigSpace::RequirePoints() const { warptune::RequirePoints(kernels_); }

void RequirePoints(const std::vector<KernelSpace>& kernels) {
  if (!std::ranges::all_of(kernels, [](const KernelSpace& space) { return IsEmpty(space); })) {
    return;
  }
  const KernelSpace& last = kernels.back();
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
