#include "server/query.h"

#include "expr/value.h"
#include "runtime/backend.h"
#include "runtime/outline.h"

namespace warptune {

v1::Query QueryOf(const v1::Context& context) {
  const v1::Problem& problem = context.problem();
  v1::Query query;
  query.set_template_name(context.template_name());
  *query.mutable_shape() = problem.shape();
  query.set_dtype(problem.dtype());
  for (const auto& [name, value] : problem.options()) {
    (*query.mutable_options())[name] = Value(value).Text();
  }
  query.set_cache(problem.cache());
  query.set_alignment(problem.alignment());
  query.set_deterministic(problem.deterministic());
  query.set_tag(problem.tag());
  return query;
}

std::optional<v1::Query> QueryOf(const v1::Miss& miss, bool installed) {
  if (miss.context().function() || (miss.template_path().empty() && !installed))
    return std::nullopt;
  v1::Query query = QueryOf(miss.context());
  if (!miss.template_path().empty()) query.set_template_name(miss.template_path());
  return query;
}

bool HasUsualCache(const v1::Context& context) {
  const Backend* backend = FindBackend(BackendInKey(context.device_key()));
  return context.problem().cache() == (backend == nullptr ? v1::COLD : backend->usual_cache);
}

}  // namespace warptune
