#include <fmt/chrono.h>

#include "base/text.h"
#include "cli/output.h"
#include "cli/query.h"
#include "tuner/search/space.h"

namespace warptune {
namespace {

std::string VerdictName(const v1::Prospect& prospect) {
  return Lower(v1::Prospect::Verdict_Name(prospect.verdict()));
}

Json ProspectJson(const v1::Prospect& prospect) {
  const v1::Result& result = prospect.result();
  const bool raced = result.has_context();
  Json object = {{"verdict", VerdictName(prospect)}, {"reason", prospect.reason()}};
  object.update(ToJson(result.candidate()));
  object.update({{"kernel_key", result.candidate().kernel_key()},
                 {"tuned_for", raced ? ToJson(result.context()) : Json()},
                 {"time_us", raced ? Json(result.timing().median_us()) : Json()},
                 {"raced_unix_ms", raced ? Json(result.raced_unix_ms()) : Json()},
                 {"distance", prospect.has_distance() ? Json(prospect.distance()) : Json()},
                 {"changes", prospect.changes()},
                 {"predicted", prospect.predicted()}});
  return object;
}

Json ExplanationJson(const v1::ExplainResponse& explained) {
  Json object = explained.has_answer() ? ToJson(explained.answer())
                                       : Json{{"match", nullptr}, {"failure", explained.error()}};
  object.update(ToJson(explained.context()));
  object.update({{"deterministic", explained.context().problem().deterministic()},
                 {"key", explained.context_key()},
                 {"trials", explained.trials()},
                 {"model", explained.has_model() ? ToJson(explained.model()) : Json()},
                 {"kernels", Json::array()},
                 {"candidates", Json::array()}});
  for (const v1::ExplainResponse::Kernel& kernel : explained.kernels()) {
    object["kernels"].push_back(
        {{"name", kernel.name()},
         {"key", kernel.key()},
         {"objection", kernel.objection().empty() ? Json() : Json(kernel.objection())}});
  }
  for (const v1::Prospect& prospect : explained.prospects()) {
    object["candidates"].push_back(ProspectJson(prospect));
  }
  return object;
}

void PrintKey(const v1::ExplainResponse& explained) {
  const v1::Context& context = explained.context();
  const v1::Problem& problem = context.problem();
  fmt::print("\nThe key, {}, has {} stored trials. It is made of:\n", explained.context_key(),
             explained.trials());
  PrintTable({{"  problem", FormatProblem(context)},
              {"  cache", Lower(v1::CacheMode_Name(problem.cache()))},
              {"  alignment", std::to_string(problem.alignment())},
              {"  deterministic", problem.deterministic() ? "true" : "false"},
              {"  device", context.device_key()},
              {"  toolchain", context.toolchain()}});

  fmt::print("\nKernels:\n");
  std::vector<std::vector<std::string>> rows;
  for (const v1::ExplainResponse::Kernel& kernel : explained.kernels()) {
    rows.push_back({"  " + kernel.name(), kernel.key().substr(0, 12),
                    kernel.objection().empty() ? "takes this problem" : kernel.objection()});
  }
  PrintTable(rows);
}

// "won gemm K=8,M=8,N=8 f32 in 2.1 us, on 2026-01-31, at a distance of 0.5"
std::string Pedigree(const v1::Prospect& prospect, const v1::Context& here) {
  const v1::Result& result = prospect.result();
  if (!result.has_context()) {
    if (prospect.predicted()) return "one of the model's first choices";
    if (here.function()) return "the function's default";
    return result.candidate().kernel() == "reference" ? "the template's reference"
                                                      : "the template's default";
  }
  const v1::Context& there = result.context();
  std::string text = "won " + FormatProblem(there);
  if (there.device_key() != here.device_key()) text += " on " + there.device_key();
  text += " in " + FormatTime(result.timing().median_us());
  const std::time_t raced = result.raced_unix_ms() / 1000;
  if (std::tm date{}; raced > 0 && gmtime_r(&raced, &date) != nullptr) {
    text += fmt::format(", on {:%Y-%m-%d}", date);
  }
  if (prospect.has_distance())
    text += fmt::format(", at a distance of {:.2f}", prospect.distance());
  return text;
}

void PrintProspects(const v1::ExplainResponse& explained) {
  std::vector<std::vector<std::string>> rows;
  for (const v1::Prospect& prospect : explained.prospects()) {
    rows.push_back({"  " + Join(Split(VerdictName(prospect), "_"), " "),
                    FormatCandidate(prospect.result().candidate())});
    rows.push_back({"", "  " + Pedigree(prospect, explained.context())});
    if (!prospect.changes().empty()) {
      rows.push_back({"", "  since then: " + Join(prospect.changes(), "; ")});
    }
    rows.push_back({"", "  why: " + prospect.reason()});
  }
  if (rows.empty()) return;
  fmt::print("\nCandidates:\n");
  PrintTable(rows);
}

int RunExplain(const Invocation& call) {
  v1::ExplainRequest request;
  *request.mutable_query() = ReadQuery(call);
  request.mutable_query()->set_device(call.Text("--device"));
  const v1::ExplainResponse explained = OpenApi()->Explain(request);
  if (call.json()) {
    PrintJson(ExplanationJson(explained));
    return 0;
  }
  if (explained.has_answer()) {
    PrintAnswer(explained.answer());
  } else {
    PrintTable(
        {{"problem", FormatProblem(explained.context())}, {"match", "none: " + explained.error()}});
  }
  PrintKey(explained);
  if (const v1::ModelScore& model = explained.model(); explained.has_model()) {
    fmt::print("\nThe model of {} trials on {} problems is {}.\n", model.trials(), model.problems(),
               FormatModelScore(model));
  }
  PrintProspects(explained);
  return 0;
}

}  // namespace

Command ExplainCommand() {
  return {"explain", "Say why a lookup answers as it does", "gemm --shape 700x768x768 --dtype f32",
          QueryParameters({kDeviceParameter}), RunExplain};
}

}  // namespace warptune
