#include "server/lookup/provisional.h"

#include <algorithm>

#include "server/lookup/policy.h"

namespace warptune {
namespace {

constexpr size_t kMostHistories = 256;
constexpr size_t kBinariesPerHistory = 32;

// Whether the kernel needs one binary for each of these shapes.
bool TellsApart(const Kernel& kernel, const LogShape::Sizes& a, const LogShape::Sizes& b) {
  return std::ranges::any_of(kernel.specialize, [&](const std::string& dimension) {
    return !a.contains(dimension) || a.at(dimension) != b.at(dimension);
  });
}

// The kernel's default, as if the kernels before it did not exist.
std::optional<Point> DefaultOf(const Space& space, uint32_t index) {
  const KernelSpace& kernel = space.kernels()[index];
  const std::optional<Formula>& when = kernel.kernel().default_when;
  if (when && !when->Holds(space.problem().scope())) return std::nullopt;
  Point point{index, kernel.DeclaredDefault()};
  if (kernel.Broken(point.digits) != nullptr) return std::nullopt;
  return point;
}

// The point that `find` gives, if there is one and it may serve. A formula that fails for it must
// not fail the lookup, which has an answer already.
template <class Find>
std::optional<Contender> IfUsable(const Chooser& chooser, const Find& find) try {
  const std::optional<Point> point = find();
  if (!point) return std::nullopt;
  Contender contender = chooser.Examined(*point);
  if (contender.objection) return std::nullopt;
  return contender;
} catch (const Error& error) {
  if (error.code() != Error::Code::kInvalidInput) throw;
  return std::nullopt;
}

}  // namespace

void Provisionals::NoteServed(const v1::LookupResponse& answer, const std::string& build_key) {
  if (answer.match() == v1::LookupResponse::REFERENCE) return;
  const std::string key = KeyButSizes(answer.context());
  const std::lock_guard lock(mutex_);
  if (histories_.size() >= kMostHistories && !histories_.contains(key)) histories_.clear();
  History& history = histories_[key];
  auto served = std::ranges::find(history, build_key, &Served::build_key);
  if (served == history.end()) {
    if (history.size() == kBinariesPerHistory) history.pop_back();
    served = history.insert(history.end(),
                            std::make_shared<const Served>(answer.candidate(), build_key,
                                                           answer.context().problem().shape()));
  }
  std::rotate(history.begin(), served, served + 1);
}

Provisionals::History Provisionals::BuiltFor(const v1::Context& context) {
  const std::string key = KeyButSizes(context);
  History history;
  if (const std::lock_guard lock(mutex_); histories_.contains(key)) history = histories_.at(key);
  std::erase_if(history, [&](const auto& served) { return !cache_.Has(served->build_key); });
  return history;
}

std::optional<Contender> Provisionals::Choose(const Space& space, const Chooser& chooser,
                                              const v1::LookupResponse& best, bool best_is_built,
                                              const v1::Candidate& held) {
  const Template& source = space.problem().source();
  const LogShape::Sizes& shape = space.problem().spec().shape();

  std::optional<Contender> built;  // the first that has evidence, or else the first
  const auto is_ready = [&](const auto& find) {
    std::optional<Contender> other = IfUsable(chooser, find);
    if (!other || !cache_.Has(other->planned->recipe.key)) return false;
    const bool proven = other->response.evidence().kind() != v1::Evidence::NONE;
    if (proven || !built) built = std::move(other);
    return proven;
  };
  if (is_ready([&] { return space.Find(held); })) return built;

  // What is most like the best is likely to be the least slower.
  History history = BuiltFor(best.context());
  const LogShape wanted(shape);
  std::ranges::stable_sort(history, {}, [&](const auto& served) {
    return std::pair(served->candidate.kernel() != best.candidate().kernel(),
                     LogShape(served->shape).DistanceTo(wanted));
  });
  const Served* other_sizes = nullptr;  // a binary of the best's kernel that cannot take this shape
  for (const auto& served : history) {
    if (!IsCurrent(source, served->candidate)) continue;
    if (!TellsApart(*KernelOf(source, served->candidate), served->shape, shape)) {
      if (is_ready([&] { return space.Find(served->candidate); })) return built;
    } else if (other_sizes == nullptr && served->candidate.kernel() == best.candidate().kernel()) {
      other_sizes = served.get();
    }
  }
  // Tuning or an earlier daemon may have built these.
  for (uint32_t index = 0; index < space.kernels().size(); ++index) {
    if (is_ready([&] { return DefaultOf(space, index); })) return built;
  }
  if (best_is_built) return std::nullopt;
  if (built) return built;

  // The caller has to wait for a compiler. If its shapes vary, let that be the last time.
  if (other_sizes == nullptr || best.match() == v1::LookupResponse::EXACT) return std::nullopt;
  for (uint32_t index = 0; index < space.kernels().size(); ++index) {
    if (TellsApart(space.kernel(index), other_sizes->shape, shape)) continue;
    if (auto general = IfUsable(chooser, [&] { return DefaultOf(space, index); })) return general;
  }
  return std::nullopt;
}

}  // namespace warptune
