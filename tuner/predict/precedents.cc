#include "tuner/predict/precedents.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "expr/setting.h"
#include "runtime/shape_class.h"

namespace warptune {
namespace {

// Of those that are alike, and of those that have the same dimensions.
std::array<std::string, 2> GroupsOf(const v1::Context& context) {
  const v1::Problem& problem = context.problem();
  std::string dimensions;
  for (const auto& [name, size] : ShapeOf(problem)) dimensions += name + '\n';
  return {fmt::format("{}{}\n{}\n{}\n{} {} {}", dimensions, context.device_key(), problem.dtype(),
                      FormatSettings(problem.options()), static_cast<int>(problem.cache()),
                      problem.alignment(), problem.tag()),
          dimensions};
}

}  // namespace

void PrecedentIndex::Add(const v1::Context& context) {
  for (const std::string& name : GroupsOf(context)) {
    groups_[name].list.Add(LogShape(context.problem().shape()));
    groups_[name].places.push_back(size_);
  }
  ++size_;
}

std::vector<PrecedentIndex::Found> PrecedentIndex::Near(const v1::Context& context,
                                                        size_t most) const {
  const LogShape shape(context.problem().shape());
  const std::array<std::string, 2> names = GroupsOf(context);
  std::vector<Found> all;
  for (const std::string& name : names) {
    const auto group = groups_.find(name);
    if (group == groups_.end() || all.size() >= most) continue;
    auto nearest = group->second.list.Nearest(shape, most);
    std::ranges::stable_sort(nearest, {}, &std::pair<size_t, double>::second);
    nearest.resize(std::min(most, nearest.size()));
    for (const auto& [position, distance] : nearest) {
      const size_t place = group->second.places[position];
      if (std::ranges::count(all, place, &Found::place) > 0) continue;
      all.push_back({place, distance, &name == names.data()});
    }
  }
  return all;
}

}  // namespace warptune
