#pragma once

#include <functional>
#include <string>
#include <tuple>
#include <vector>

#include "db/store.h"

namespace warptune {

// A key that sorts facts by their times. Unlike the order of arrival, it is the same on every node.
inline std::tuple<int64_t, std::string_view, uint64_t> RecordedOrder(const v1::Fact& fact) {
  return {fact.recorded_unix_ms(), fact.id().origin(), fact.id().sequence()};
}

// The last outcome of each configuration of each kernel's newest version, on the inputs that have
// the most trials. Times of different versions or inputs are not to be compared.
std::vector<v1::Trial> LatestTrials(const std::string& context_key, Store& store,
                                    const std::function<bool(const v1::Trial&)>& skipped = {});

}  // namespace warptune
