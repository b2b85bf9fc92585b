#include "server/lookup/prover.h"

#include <algorithm>

#include "server/lookup/policy.h"
#include "tuner/build/failure.h"
#include "tuner/measure/proof.h"
#include "tuner/measure/setup.h"
#include "tuner/measure/worker_runner.h"

namespace warptune {
namespace {

// For one lookup, whose caller is waiting.
constexpr int kMostChecks = 4;

}  // namespace

std::shared_ptr<const Answer> Prover::Prove(const v1::Query& query, Terms terms,
                                            const std::stop_token& stop) {
  const std::lock_guard lock(proving_);
  std::exception_ptr cannot_check;
  try {
    for (int checks = 0; checks < kMostChecks; ++checks) {
      std::shared_ptr<const Answer> answer = lookups_.Find(query, terms);
      if (answer->has_evidence()) return answer;
      if (!CheckClass(lookups_.Resolve(query), answer->response.candidate(), stop)) break;
    }
  } catch (const CannotCheck&) {
    cannot_check = std::current_exception();
  }
  terms.proven = true;
  try {
    return lookups_.Find(query, terms);
  } catch (const Error& error) {
    if (cannot_check && error.code() == Error::Code::kFailed) std::rethrow_exception(cannot_check);
    throw;
  }
}

bool Prover::CheckClass(const Problem& problem, const v1::Candidate& candidate,
                        const std::stop_token& stop) {
  const Space space(problem);
  const std::optional<Point> point = space.Find(candidate);
  if (!point) return false;  // The template has just changed.
  const std::vector<Problem> problems = ProblemsToProve(space, *point);
  for (const Problem& each : problems) {
    std::optional<v1::Failure> failure;
    try {
      failure = CheckAtOnce(each, candidate, pool_, stop);
    } catch (const VerifiesNothing&) {
      continue;
    } catch (const Error& error) {
      if (error.code() == Error::Code::kUnavailable) return false;
      // The reference may take fewer shapes than its manifest says.
      if (error.code() == Error::Code::kCancelled || &each == &problems.back()) throw;
      continue;
    }
    if (!failure || failure->kind() != v1::Failure::COMPILE_ERROR) {
      return Record(each, candidate, failure);
    }
    if (point == space.Default()) {
      throw Failed("the kernel does not compile: {}", failure->message());
    }
    return Record(problem, candidate, failure);
  }
  return false;
}

// A time-out or a lack of memory may be the moment's fault, and a refused launch the shape's.
bool Prover::Record(const Problem& problem, const v1::Candidate& candidate,
                    const std::optional<v1::Failure>& failure) {
  v1::Fact fact;
  if (!failure) {
    *fact.mutable_verification()->mutable_candidate() = candidate;
  } else if (IsMisbehaviour(failure->kind()) || failure->kind() == v1::Failure::COMPILE_ERROR) {
    *fact.mutable_trial()->mutable_candidate() = candidate;
    *fact.mutable_trial()->mutable_failure() = *failure;
  } else {
    return false;
  }
  store_.Append(ContextKey(problem.context()), problem.context(), std::move(fact));
  return true;
}

std::optional<std::string> Prover::CheckNeighbours(const Space& space, const v1::Candidate& winner,
                                                   const std::stop_token& stop) {
  const Problem& problem = space.problem();
  if (KernelOf(problem.source(), winner)->vouched) return std::nullopt;
  TrackRecord record = lookups_.RecordOf(problem, winner);
  for (const Problem& neighbour : RaggedNeighbours(space, space.Find(winner).value())) {
    if (!record.wrong.empty()) break;
    if (record.passed.contains(ShapeOf(neighbour.spec()))) continue;
    try {
      if (!Record(neighbour, winner, CheckAtOnce(neighbour, winner, pool_, stop))) break;
    } catch (const Error& error) {
      // The search is done, and what is not checked now is checked when it is needed.
      if (error.code() == Error::Code::kCancelled) throw;
      if (error.code() == Error::Code::kUnavailable) break;
    }
    record = lookups_.RecordOf(problem, winner);
  }
  if (record.wrong.empty()) return std::nullopt;
  const auto& [shape, failure] = *record.wrong.begin();
  return fmt::format("the winner fails at {} with {}, so it serves only shapes where it has passed",
                     FormatSizes({shape.begin(), shape.end()}), FailureName(failure.kind()));
}

}  // namespace warptune
