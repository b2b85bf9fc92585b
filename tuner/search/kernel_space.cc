#include "tuner/search/kernel_space.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <span>

#include "base/text.h"
#include "tuner/search/constraint_filter.h"

namespace warptune {
namespace {

using Verdict = ConstraintFilter::Verdict;

constexpr int64_t kMaxWalkWork = 50'000'000;

Value::List ListValues(const ParameterSpec& parameter, const Scope& scope, bool any_text) {
  const Value listed = parameter.values.Evaluate(scope);
  const Location& where = parameter.values.where;
  Value::List values;
  std::set<std::string> seen;
  for (const Value& value : listed.is_list() ? listed.AsList() : Value::List{listed}) {
    // A value becomes a macro, so anything else would be code.
    if (!value.is_number() &&
        !(value.is_string() && (any_text || IsIdentifier(value.AsString())))) {
      throw where.Complain(value.Repr() + " is not a number, a boolean or a word");
    }
    if (seen.insert(value.Repr()).second) values.push_back(value);
  }
  if (values.empty()) throw where.Complain("the space is empty: there are no values");
  return values;
}

// A depth-first walk over a kernel's configurations.
struct SpaceWalk {
  const KernelSpace& space;
  const KernelSpace::Visitor& visit;
  ConstraintFilter filter;
  KernelSpace::Digits digits;
  std::vector<size_t> next_choice = NextChoices();

  // For each depth, the first from there on at which there is something to choose or to judge.
  std::vector<size_t> NextChoices() const {
    std::vector<size_t> next(digits.size() + 1, digits.size());
    for (size_t depth = digits.size(); depth-- > 0;) {
      const bool settled = space.values()[depth].size() == 1 && filter.IsIdle(depth + 1);
      next[depth] = settled ? next[depth + 1] : depth;
    }
    return next;
  }

  bool Run() {
    const Verdict verdict = filter.Judge(digits, 0);
    return verdict == Verdict::kBroken ||
           Descend(next_choice[0], verdict == Verdict::kFailsToEvaluate);
  }

  // An error is raised only if the configuration survives all the other constraints.
  bool Visit(bool doubtful) const { return (doubtful && space.Broken(digits)) || visit(digits); }

  // The digits before `depth` have broken no constraint. Most choices end here, so they cost no
  // call.
  bool Descend(size_t depth, bool doubtful) {
    if (depth == digits.size()) return Visit(doubtful);
    if (filter.work() > kMaxWalkWork) return false;
    const size_t choices = space.values()[depth].size(), next = next_choice[depth + 1];
    for (uint32_t digit = 0; digit < choices; ++digit) {
      digits[depth] = digit;
      const Verdict verdict = filter.Judge(digits, depth + 1);
      if (verdict == Verdict::kBroken) continue;
      const bool doubts = doubtful || verdict == Verdict::kFailsToEvaluate;
      if (!(next == digits.size() ? Visit(doubts) : Descend(next, doubts))) return false;
    }
    return true;
  }
};

}  // namespace

KernelSpace::KernelSpace(const SpaceSpec& kernel, const Scope& scope)
    : kernel_(&kernel), scope_(&scope) {
  size_t count = 0;
  for (const ParameterSpec& parameter : kernel.parameters) {
    count += values_.emplace_back(ListValues(parameter, scope, kernel.any_text)).size();
    parameter.values.where.Limit(count, kMaxListElements, "values of parameters");
  }
  if (!kernel.listed) return;
  listed_.emplace();
  for (const Value::List& config : kernel.listed->configs) {
    Digits digits;
    for (size_t i = 0; i < config.size(); ++i) {
      if (const std::optional<uint32_t> digit = DigitOf(i, config[i])) digits.push_back(*digit);
    }
    if (digits.size() == values_.size()) listed_->insert(std::move(digits));
  }
  if (listed_->empty()) {
    throw kernel.listed->rule.where.Complain("the space is empty: none has its parameters' values");
  }
}

double KernelSpace::volume() const {
  double volume = 1;
  for (const Value::List& list : values_) volume *= static_cast<double>(list.size());
  return volume;
}

Scope KernelSpace::Bind(const Digits& digits) const {
  Scope scope(scope_);
  for (size_t i = 0; i < digits.size(); ++i) {
    scope.Set(kernel_->parameters[i].name, values_[i][digits[i]]);
  }
  return scope;
}

const Formula* KernelSpace::Broken(const Digits& digits, size_t constraints) const {
  if (listed_ && !listed_->contains(digits)) return &kernel_->listed->rule;
  const Scope scope = Bind(digits);
  std::exception_ptr error;
  const std::span all(kernel_->constraints);
  for (const Formula& constraint : all.first(std::min(constraints, all.size()))) {
    try {
      if (!constraint.Holds(scope)) return &constraint;
    } catch (const Error&) {
      if (!error) error = std::current_exception();
    }
  }
  if (error) std::rethrow_exception(error);
  return nullptr;
}

std::optional<uint32_t> KernelSpace::DigitOf(size_t parameter, const Value& value) const {
  const auto found = std::ranges::find(values_[parameter], value);
  if (found == values_[parameter].end()) return std::nullopt;
  return found - values_[parameter].begin();
}

std::optional<KernelSpace::Digits> KernelSpace::DigitsOf(
    const google::protobuf::Map<std::string, v1::Value>& config) const {
  Digits digits;
  for (size_t i = 0; i < values_.size(); ++i) {
    const auto setting = config.find(kernel_->parameters[i].name);
    if (setting == config.end()) return std::nullopt;
    const auto index = DigitOf(i, Value(setting->second));
    if (!index) return std::nullopt;
    digits.push_back(*index);
  }
  return digits;
}

bool KernelSpace::Enumerate(const Visitor& visit, size_t constraints) const {
  if (listed_) {
    return std::ranges::all_of(*listed_, [&](const Digits& digits) {
      return Broken(digits, constraints) != nullptr || visit(digits);
    });
  }
  return SpaceWalk{*this, visit, {*this, constraints}, Digits(values_.size())}.Run();
}

std::vector<KernelSpace::Digits> KernelSpace::Draw(size_t count, Random& random) const {
  std::vector<Digits> drawn;
  if (listed_) {
    std::vector<const Digits*> legal;
    Enumerate([&](const Digits& digits) { return legal.emplace_back(&digits) != nullptr; });
    while (!legal.empty() && drawn.size() < count) {
      drawn.push_back(*legal[random.Below(legal.size())]);
    }
    return drawn;
  }
  constexpr int64_t kWorkPerDraw = 20'000;
  const int64_t max_work = kWorkPerDraw * std::max<int64_t>(count, 500);
  ConstraintFilter filter(*this, SIZE_MAX);
  Digits digits(values_.size());
  const Verdict at_first = filter.Judge(digits, 0);
  if (at_first == Verdict::kBroken) return drawn;
  if (digits.empty()) return Broken(digits) == nullptr ? std::vector<Digits>{digits} : drawn;

  while (drawn.size() < count && filter.work() < max_work) {
    bool doubtful = at_first == Verdict::kFailsToEvaluate;
    size_t depth = 0;
    // A dead end sends it back some levels, until it has met too many and starts afresh.
    for (size_t misses = 0, dead_ends = 0;
         depth < digits.size() && dead_ends < 4 * digits.size();) {
      digits[depth] = random.Below(values_[depth].size());
      const Verdict verdict = filter.Judge(digits, depth + 1);
      doubtful |= verdict == Verdict::kFailsToEvaluate;
      if (verdict != Verdict::kBroken) {
        ++depth;
        misses = 0;
      } else if (++misses >= 2 * values_[depth].size()) {
        depth = random.Below(depth + 1);
        misses = 0;
        ++dead_ends;
      }
    }
    if (depth == digits.size() && !(doubtful && Broken(digits))) drawn.push_back(digits);
  }
  return drawn;
}

Count KernelSpace::CountLegal() const {
  if (Count count; listed_ && Enumerate([&](const Digits&) { return ++count.value > 0; })) {
    return count;
  }
  // A part is named after one of its parameters. The last holds the constraints that have none.
  const auto dependencies = ConstraintFilter(*this, SIZE_MAX).dependencies();
  std::vector<size_t> part_of(values_.size());
  std::iota(part_of.begin(), part_of.end(), 0);
  for (const std::vector<size_t>& linked : dependencies) {
    for (const size_t parameter : linked) {
      const size_t from = part_of[parameter], to = part_of[linked.front()];
      std::ranges::replace(part_of, from, to);
    }
  }
  std::vector<std::vector<size_t>> parameters(values_.size() + 1), constraints(values_.size() + 1);
  for (size_t i = 0; i < values_.size(); ++i) parameters[part_of[i]].push_back(i);
  for (size_t i = 0; i < dependencies.size(); ++i) {
    constraints[dependencies[i].empty() ? values_.size() : part_of[dependencies[i][0]]].push_back(
        i);
  }

  Count total{1};
  std::exception_ptr error;
  for (size_t part = 0; part < parameters.size(); ++part) {
    try {
      const Count count = CountPart(parameters[part], constraints[part]);
      total = {total.value * count.value, total.exact && count.exact};
    } catch (const Error&) {
      error = std::current_exception();
    }
  }
  if (error && total.value > 0) std::rethrow_exception(error);
  return total;
}

Count KernelSpace::CountPart(const std::vector<size_t>& parameters,
                             const std::vector<size_t>& constraints) const {
  SpaceSpec kernel{.parameters = kernel_->parameters};
  for (const size_t i : constraints) kernel.constraints.push_back(kernel_->constraints[i]);
  KernelSpace part = *this;
  part.kernel_ = &kernel;
  for (size_t i = 0; i < values_.size(); ++i) {
    if (std::ranges::count(parameters, i) == 0) part.values_[i].resize(1);
  }
  if (constraints.empty()) return {part.volume()};
  double legal = 0;
  if (part.Enumerate([&](const Digits&) { return ++legal > 0; })) return {legal};

  // Knuth's estimator: the product of the number of choices along a random path is unbiased.
  ConstraintFilter filter(part, SIZE_MAX);
  Random random(0);
  Digits digits(values_.size()), choices;
  filter.Judge(digits, 0);
  long double sum = 0, paths = 0;
  for (; filter.work() < kMaxWalkWork / 4; ++paths) {
    double product = 1;
    for (size_t depth = 0; depth < digits.size() && product > 0; ++depth) {
      choices.clear();
      for (uint32_t& digit = digits[depth] = 0; digit < part.values_[depth].size(); ++digit) {
        if (filter.Judge(digits, depth + 1) != Verdict::kBroken) choices.push_back(digit);
      }
      product *= static_cast<double>(choices.size());
      digits[depth] = choices.empty() ? 0 : choices[random.Below(choices.size())];
      filter.Judge(digits, depth + 1);
    }
    sum += product;
  }
  return {std::max(legal, std::round(static_cast<double>(sum / paths))), false};
}

Axis AxisOf(const Value::List& values) {
  Axis axis;
  for (const Value& value : values) {
    axis.push_back(value.is_number() ? std::optional(value.AsFloat()) : std::nullopt);
  }
  return axis;
}

}  // namespace warptune
