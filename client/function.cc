#include "warptune/function.h"

#include "client/convert.h"
#include "client/session.h"
#include "expr/value.h"

namespace warptune::client {
namespace {

v1::Query FunctionQuery(const Function& function, const Problem& problem) {
  v1::Query query = ToQuery(problem);
  query.set_template_name(problem.template_name);  // It is no path.
  v1::Function& message = *query.mutable_function();
  message.set_version(function.version);
  message.set_standard(static_cast<v1::Function::Standard>(function.standard));
  message.mutable_constraints()->Add(function.constraints.begin(), function.constraints.end());
  for (const auto& [name, values] : function.parameters) {
    v1::Function::Parameter& parameter = *message.add_parameters();
    parameter.set_name(name);
    for (const auto& value : values) {
      *parameter.add_values() =
          std::visit([](const auto& held) { return Value(held); }, value).ToProto();
    }
  }
  return query;
}

v1::TellRequest Answer(const v1::Ask& asked, const std::function<Tell(const Ask&)>& respond) {
  Ask ask{Ask::Kind::kTime, ToConfig(asked.config().values())};
  if (asked.kind() == v1::Ask::LEARN) ask.kind = Ask::Kind::kLearn;
  if (asked.kind() == v1::Ask::CHECK) ask.kind = Ask::Kind::kCheck;
  v1::TellRequest told;
  const auto fail = [&](v1::Failure::Kind kind, const char* message) {
    told.mutable_failure()->set_kind(kind);
    told.mutable_failure()->set_message(message);
  };
  try {
    for (uint32_t run = 0; run < asked.runs(); ++run) told.add_times_us(respond(ask).time_us);
    if (ask.kind != Ask::Kind::kTime && !respond(ask).agrees && ask.kind == Ask::Kind::kCheck) {
      fail(v1::Failure::WRONG_RESULT, "its outputs differ");
    }
  } catch (const std::bad_alloc&) {
    fail(v1::Failure::OUT_OF_MEMORY, "the host is out of memory");
  } catch (const std::exception& exception) {
    const auto* error = dynamic_cast<const Error*>(&exception);
    if (error != nullptr && error->code() == Error::Code::kCancelled) throw;
    // Its text may show the application's data, and a failure goes to other nodes.
    fail(v1::Failure::EXCEPTION, "it threw an exception");
  }
  return told;
}

}  // namespace

Choice Lookup(const Client& client, const Function& function, const Problem& problem) {
  return Public([&] {
    v1::LookupRequest request;
    *request.mutable_query() = FunctionQuery(function, problem);
    return ToChoice(client.state().Lookup(std::move(request), problem.device.value_or(Device())));
  });
}

Tuned Tune(const Client& client, const Function& function, const Problem& problem,
           const std::function<Tell(const Ask&)>& respond, const TuneOptions& options) {
  if (client.state().is_pinned()) return {Lookup(client, function, problem)};
  return Public([&] {
    v1::TuneRequest request = ToRequest(options);
    *request.mutable_query() = FunctionQuery(function, problem);
    request.set_only_if_needed(true);
    return ToTuned(client.state().Tune(std::move(request), problem.device.value_or(Device()),
                                       [&](const v1::Ask& ask) { return Answer(ask, respond); }));
  });
}

}  // namespace warptune::client
