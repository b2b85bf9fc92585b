#include "server/lookup/lookup.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "runtime/layout.h"
#include "server/lookup/explain.h"
#include "server/lookup/furthest_search.h"
#include "tuner/predict/fit.h"

namespace warptune {
namespace {

// Maps are serialised in any order, unless one asks.
std::string QueryKey(const v1::Query& query, Terms terms) {
  std::string key;
  {
    google::protobuf::io::StringOutputStream bytes(&key);
    google::protobuf::io::CodedOutputStream stream(&bytes);
    stream.SetSerializationDeterministic(true);
    stream.WriteVarint32(terms.at_best);
    stream.WriteVarint32(terms.proven ? 1 : 0);
    std::ignore = query.SerializeToCodedStream(&stream);
  }
  return key;
}

}  // namespace

v1::LookupResponse Answer::WithPlan() const {
  v1::LookupResponse whole = response;
  if (source->function) return whole;
  if (!whole.mutable_plan()->ParseFromString(plan_bytes)) throw Failed("a kept plan is malformed");
  return whole;
}

v1::LookupResponse Answer::ForSending() const {
  v1::LookupResponse whole = response;
  if (source->function) return whole;
  whole.GetReflection()->MutableUnknownFields(&whole)->AddLengthDelimited(
      v1::LookupResponse::kPlanFieldNumber, plan_bytes);
  return whole;
}

Problem Lookups::Resolve(const v1::Query& query) {
  std::shared_ptr<const Template> source = catalog_.Get(query);
  return {std::move(source), query, host_.Find(query.device(), !query.has_function())};
}

std::shared_ptr<const Answer> Lookups::Find(const v1::Query& query, Terms terms) {
  // Before any fact is read, so that one which arrives in between makes the answer stale.
  const ChangeFeed::Serial serial = changes_.Refresh();
  const std::string key = QueryKey(query, terms);
  std::shared_ptr<const Answer> answer = answers_.Get(key);
  if (!answer || !Holds(*answer, query)) {
    answer = std::make_shared<const Answer>(Work(query, terms, serial));
    answers_.Put(key, answer);
  }
  if (query.has_function()) return answer;
  if (terms.allow_provisional) answer = OrProvisional(std::move(answer), query, terms);
  recipes_.Put(answer->recipe->key, answer->recipe);
  return answer;
}

TrackRecord Lookups::RecordOf(const Problem& problem, const v1::Candidate& candidate) {
  changes_.Refresh();
  return records_.Of(problem, candidate);
}

v1::ExplainResponse Lookups::Explain(const v1::Query& query) {
  changes_.Refresh();
  const Problem problem = Resolve(query);
  const auto model = models_.Fresh(problem.context(), Models::kBriefFit, {}, kFewestHeldOut);
  v1::ExplainResponse explained = ExplainLookup(Space(problem), sources_);
  if (model && model->score().held_out() > 0) *explained.mutable_model() = model->score();
  return explained;
}

std::vector<v1::Context> Lookups::WithEachToolchain(const v1::Context& context) {
  changes_.Refresh();
  std::vector<v1::Context> contexts;
  for (const std::string& toolchain : neighbourhood_.Toolchains(context)) {
    contexts.emplace_back(context).set_toolchain(toolchain);
  }
  return contexts;
}

bool Lookups::Holds(const Answer& answer, const v1::Query& query) {
  if (answer.source != catalog_.Get(query)) return false;
  if (!changes_.TemplateChangedSince(answer.serial, answer.source->name)) return true;
  return answer.exact() && !changes_.ContextChangedSince(answer.serial, answer.context_key) &&
         answer.records_version == records_.Version(*answer.source);
}

Answer Lookups::Work(const v1::Query& query, Terms terms, ChangeFeed::Serial serial) {
  const std::string& name = query.template_name();
  const Problem problem = Resolve(query);
  const std::shared_ptr<const Template>& source = problem.shared_source();
  const Space space(problem);
  const uint64_t records_version = records_.Version(*source);
  Chooser chooser(space, sources_, terms);
  Contender& chosen = chooser.Choose();
  if (chosen.standings) {
    *chosen.response.mutable_search() =
        FurthestSearch(chosen.standings->races(), source.get(), chosen.response.tuned_for());
  }
  const Planned& planned = *chosen.planned;
  return {std::move(chosen.response),
          planned.plan.SerializeAsString(),
          ContextKey(problem.context()),
          source->function || catalog_.IsInstalled(name) ? "" : fs::absolute(name).native(),
          source,
          Share(planned.recipe),
          serial,
          records_version,
          nullptr,
          chooser.decision().check,
          chooser.decision().set_aside};
}

// What is built changes without a new fact, so these answers are not kept.
std::shared_ptr<const Answer> Lookups::OrProvisional(std::shared_ptr<const Answer> best,
                                                     const v1::Query& query, Terms terms) {
  const bool built = binaries_.Has(best->recipe->key) ||
                     Identity(*terms.held) == Identity(best->response.candidate());
  if (built && best->has_evidence()) return best;
  const Problem problem(best->source, query, host_.Find(query.device()));
  const Space space(problem);
  terms.at_best = v1::LookupResponse::DEFAULT;
  const Chooser chooser(space, sources_, terms);
  std::optional<Contender> other =
      provisionals_.Choose(space, chooser, best->response, built, *terms.held);
  if (!other || other->planned->recipe.key == best->recipe->key) return best;

  v1::LookupResponse::Preferred& preferred = *other->response.mutable_preferred();
  preferred.set_build_key(best->recipe->key);
  preferred.set_workspace_bytes(
      WorkspaceLayout::Of(best->WithPlan().plan(), problem.scope(), 0).bytes);
  return std::make_shared<const Answer>(
      std::move(other->response), other->planned->plan.SerializeAsString(), best->context_key,
      best->template_path, best->source, Share(other->planned->recipe), best->serial,
      best->records_version, best);
}

std::shared_ptr<const Recipe> Lookups::Share(const Recipe& recipe) {
  std::shared_ptr<const Recipe> known = recipes_.Get(recipe.key);
  return known ? known : std::make_shared<const Recipe>(recipe);
}

}  // namespace warptune
