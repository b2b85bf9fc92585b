#include "sweep/shard.h"

#include <map>

#include "base/digest.h"
#include "base/text.h"
#include "runtime/shape_distance.h"

namespace warptune {
namespace {

constexpr int64_t kMaxShards = 1'000'000;

std::optional<int64_t> SchedulerNumber(const char* name) {
  const std::string text = Environment(name);
  if (text.empty()) return std::nullopt;
  const std::optional<int64_t> number = ParseInteger(text);
  if (!number || *number < 0 || *number > INT32_MAX) {
    throw InvalidInput("{} is '{}', not a task's number", name, text);
  }
  return number;
}

Shard Numbered(int64_t index, int64_t count) {
  if (count < 1 || count > kMaxShards || index < 0 || index > count) {
    throw InvalidInput("there is no shard {} of {}", index, count);
  }
  return {index % count, count};
}

// Any run of consecutive task numbers has each remainder once.
Shard OfWholeArray(int64_t task) {
  const int64_t count = SchedulerNumber("SLURM_ARRAY_TASK_COUNT").value_or(0);
  const int64_t first = SchedulerNumber("SLURM_ARRAY_TASK_MIN").value_or(0);
  const int64_t last = SchedulerNumber("SLURM_ARRAY_TASK_MAX").value_or(first + count - 1);
  if (count == 0 || last - first + 1 != count) {
    throw InvalidInput(
        "the Slurm array's tasks are not numbered consecutively; give the number of shards with "
        "--shards N");
  }
  return Numbered(task % count, count);
}

// A template's path differs from host to host, and its folder's name does not.
v1::Query Portable(v1::Query query) {
  const fs::path path = query.template_name();
  query.set_template_name(path.has_filename() ? path.filename() : path.parent_path().filename());
  return query;
}

}  // namespace

Shard Shard::Parse(const std::string& text) {
  const size_t slash = text.find('/');
  const auto index = ParseInteger(Trim(text.substr(0, slash)));
  const auto count = ParseInteger(Trim(text.substr(slash + 1)));
  if (slash == std::string::npos || !index || !count) {
    throw InvalidInput("--shard: expected I/N, such as 0/4, got '{}'", text);
  }
  return Numbered(*index, *count);
}

Shard Shard::FromEnvironment(int64_t count) {
  if (const auto task = SchedulerNumber("SLURM_ARRAY_TASK_ID")) {
    return count > 0 ? Numbered(*task, count) : OfWholeArray(*task);
  }
  const auto pod = SchedulerNumber("JOB_COMPLETION_INDEX");
  if (pod && count == 0) {
    throw InvalidInput("JOB_COMPLETION_INDEX is set; give the Job's completions with --shards N");
  }
  if (!pod && count > 0) {
    throw InvalidInput(
        "--shards needs SLURM_ARRAY_TASK_ID or JOB_COMPLETION_INDEX; otherwise use --shard I/N");
  }
  return pod ? Numbered(*pod, count) : Shard();
}

std::vector<SweepItem> Shard::Slice(const std::vector<SweepItem>& items) const {
  using Sizes = std::map<std::string, int64_t>;
  std::map<std::tuple<std::string, Sizes, std::string>, SweepItem> sorted;
  for (const SweepItem& item : items) {
    const v1::Query& query = item.request.query();
    std::tuple key{QueryFamily(Portable(query)), Sizes(query.shape().begin(), query.shape().end()),
                   query.template_name()};
    sorted.try_emplace(std::move(key), item);
  }
  std::vector<SweepItem> slice;
  for (int64_t place = 0; auto& [key, item] : sorted) {
    if (place++ * count / std::ssize(sorted) == index) slice.push_back(std::move(item));
  }
  return slice;
}

std::vector<SweepItem> Shard::Filter(std::vector<SweepItem> items) const {
  std::erase_if(items, [&](const SweepItem& item) {
    const v1::Query& query = item.request.query();
    std::string bucket = QueryFamily(Portable(query));
    for (const int part : LogShape(query.shape()).Bucket()) bucket += fmt::format(" {}", part);
    return std::stoll(Digest(bucket).substr(0, 12), nullptr, 16) % count != index;
  });
  return items;
}

}  // namespace warptune
