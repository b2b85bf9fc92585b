#include "server/recent_functions.h"

#include "base/digest.h"
#include "base/text.h"

namespace warptune {
namespace {

template <class Map>
void RequireKnown(std::string_view what, const Map& given, const Map& known) {
  std::vector<std::string> names;
  for (const auto& entry : known) names.push_back(entry.first);
  for (const auto& [name, value] : given) {
    if (known.contains(name)) continue;
    throw InvalidInput("unknown {} '{}'; {}", what, name, Suggest(name, names));
  }
}

}  // namespace

void RecentFunctions::Remember(v1::Query query) const try {
  query.mutable_function()->clear_pruned();
  query.clear_launches();
  CreateDirectories(folder_);
  WriteFile(folder_ / Digest(query.template_name()), query.SerializeAsString());
} catch (const Error&) {
  return;
}

std::optional<v1::Query> RecentFunctions::Complete(const v1::Query& query) const {
  const std::optional<std::string> bytes = ReadFile(folder_ / Digest(query.template_name()));
  v1::Query last;
  if (!bytes || !last.ParseFromString(*bytes) || !last.has_function()) return std::nullopt;
  RequireKnown("dimension", query.shape(), last.shape());
  RequireKnown("option", query.options(), last.options());
  if (query.dimensions_size() == 1 && last.shape_size() == 1) {
    last.mutable_shape()->begin()->second = query.dimensions(0);
  } else if (!query.dimensions().empty()) {
    throw InvalidInput("shape: a function's dimensions have no order, so give each with its name");
  }
  last.MergeFrom(query);
  return last;
}

}  // namespace warptune
