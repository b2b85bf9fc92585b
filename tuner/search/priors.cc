#include "tuner/search/priors.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "expr/setting.h"

namespace warptune {
namespace {

std::optional<std::vector<uint32_t>> ReadDigits(const v1::Candidate& candidate,
                                                const Legend& legend) {
  const bool named = !candidate.kernel().empty() && !legend.kernel.empty();
  if (named && candidate.kernel() != legend.kernel) return std::nullopt;
  std::vector<uint32_t> digits = legend.defaults;
  bool related = named;
  for (size_t i = 0; i < digits.size(); ++i) {
    const Value::List& values = legend.values[i];
    const auto setting = candidate.config().find(legend.parameters[i]);
    const bool given = setting != candidate.config().end();
    related |= given;
    // Other tuners' files state the problem's size as parameters of one value.
    if (values.size() == 1 || (!given && named)) continue;
    if (!given) return std::nullopt;
    digits[i] = std::ranges::find(values, Value(setting->second)) - values.begin();
    if (digits[i] == values.size()) return std::nullopt;
  }
  return related ? std::optional(digits) : std::nullopt;
}

std::string_view BackendNameOf(const v1::Context& context) {
  return std::string_view(context.device_key()).substr(0, context.device_key().find('/'));
}

}  // namespace

std::vector<Legend> LegendsOf(const ConfigSpace& space, bool with_defaults) {
  std::vector<Legend> legends;
  for (const KernelSpace& each : space.kernels()) {
    legends.push_back(
        {each.kernel().name, NamesOf(each.kernel().parameters), each.values(),
         with_defaults ? each.DeclaredDefault() : KernelSpace::Digits(each.values().size())});
  }
  return legends;
}

std::optional<Point> PointOf(const v1::Candidate& candidate, const std::vector<Legend>& legends) {
  for (uint32_t kernel = 0; kernel < legends.size(); ++kernel) {
    if (auto digits = ReadDigits(candidate, legends[kernel]))
      return Point{kernel, *std::move(digits)};
  }
  return std::nullopt;
}

Prior ToPrior(const std::vector<v1::Trial>& trials, const std::vector<Legend>& legends) {
  std::map<Point, std::optional<double>> latest;
  for (const v1::Trial& trial : trials) {
    if (const std::optional<Point> point = PointOf(trial.candidate(), legends)) {
      latest[*point] =
          trial.has_timing() ? std::optional(trial.timing().median_us()) : std::nullopt;
    }
  }
  Prior prior;
  for (const auto& [point, time_us] : latest) prior.push_back({point, time_us});
  return prior;
}

double Remoteness(const v1::Context& a, const v1::Context& b) {
  const v1::Problem &p = a.problem(), &q = b.problem();
  double sum = 0;
  for (const auto& [name, size] : p.shape()) {
    const auto other = q.shape().find(name);
    sum += other == q.shape().end() ? 1 : std::abs(std::log2(size) - std::log2(other->second));
  }
  if (p.dtype() != q.dtype()) sum += 2;
  if (FormatSettings(p.options()) != FormatSettings(q.options())) sum += 2;
  if (p.cache() != q.cache() || p.alignment() != q.alignment()) sum += 1;
  if (p.tag() != q.tag()) sum += 1;
  if (a.toolchain() != b.toolchain()) sum += 0.5;
  if (a.device_key() != b.device_key()) sum += 3;
  if (BackendNameOf(a) != BackendNameOf(b)) sum += 6;
  return sum;
}

}  // namespace warptune
