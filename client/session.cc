#include "client/session.h"

#include "base/text.h"
#include "client/convert.h"
#include "client/snapshot/snapshot.h"
#include "client/transport/on_demand.h"
#include "expr/setting.h"
#include "runtime/backend.h"
#include "runtime/fork.h"
#include "runtime/outline.h"
#include "runtime/search_extent.h"

namespace warptune::client {
namespace {

// Whether one's binaries and plans suit the other. A CPU's are built for its very model, and take
// any number of threads.
bool SameKind(const v1::Device& a, const v1::Device& b) {
  if (!BackendOf(a).is_host || !BackendOf(b).is_host) return DeviceKey(a) == DeviceKey(b);
  return a.name() == b.name() && std::ranges::equal(a.features(), b.features());
}

std::string Summary(const v1::Device& device) {
  return fmt::format("{} [{}]", device.name(), DeviceKey(device));
}

// A daemon checks and tunes kernels on the twin, which may be another job's. Only a caller that has
// named the daemon has asked for that.
void AllowTwin(const Daemon& daemon, const v1::Device& own, const v1::Device& twin) {
  const std::string lack =
      fmt::format("{} cannot see this process's {} ({})", daemon.name(), own.id(), own.uuid());
  if (daemon.settings().local) {
    throw InvalidInput(
        "{}. If it was started by hand, end it with `warptune stop`; or set WARPTUNE_ADDRESS to "
        "it, to have it work on another GPU of the same kind",
        lack);
  }
  const std::string note =
      fmt::format("warptune: note: {}, so it checks and tunes kernels on {}\n", lack, twin.uuid());
  std::fputs(note.c_str(), stderr);
}

// The caller's spelling of the option, or else the template's.
std::string SpellingOf(const std::string& option, const Settings& settings) {
  for (const auto& [name, value] : settings) {
    if (Lower(name) == Lower(option)) return name;
  }
  return option;
}

v1::LookupResponse AnswerOf(const v1::Result& result) {
  v1::LookupResponse answer;
  answer.set_match(v1::LookupResponse::EXACT);
  *answer.mutable_candidate() = result.candidate();
  *answer.mutable_context() = *answer.mutable_tuned_for() = result.context();
  answer.set_time_us(result.timing().median_us());
  answer.set_verified(!result.unverified());
  answer.mutable_evidence()->set_kind(answer.verified() ? v1::Evidence::PROBLEM
                                                        : v1::Evidence::NONE);
  return answer;
}

void ListParameters(Kernel::State& kernel) {
  const v1::Signature& signature = kernel.signature;
  if (signature.forms().empty()) throw Failed("the daemon is too old for this client");
  for (const v1::Signature::Parameter& parameter : signature.parameters()) {
    const v1::Argument& spec = signature.forms(0).arguments().at(parameter.argument());
    Parameter::Kind kind = Parameter::Kind::kScalar;
    if (spec.kind() == v1::Argument::IN) kind = Parameter::Kind::kIn;
    if (spec.kind() == v1::Argument::OUT) kind = Parameter::Kind::kOut;
    if (spec.kind() == v1::Argument::INOUT) kind = Parameter::Kind::kInOut;
    const bool integer = kind == Parameter::Kind::kScalar && !GetDType(spec.dtype()).is_float();
    const bool dormant = std::ranges::any_of(signature.options(), [&](const auto& option) {
      const Settings& given = kernel.problem.options;
      return option.implicit() && option.name() == parameter.switch_option() &&
             !given.contains(SpellingOf(option.name(), given));
    });
    kernel.parameters.push_back(
        {spec.name(), kind, parameter.optional(), integer, spec.unchanging(), dormant});
    kernel.structural.push_back(parameter.structural() ? 1 : 0);
  }
}

}  // namespace

Client::State::State(ClientOptions options) : cache_(options.cache_entries) {
  if (!(options.deadline_s > 0)) throw InvalidInput("deadline_s must be positive");
  const fs::path program = FindProgram(options.program);
  prefix_ = program.parent_path().parent_path();
  if (options.snapshot.empty()) options.snapshot = Environment("WARPTUNE_SNAPSHOT");
  if (!options.snapshot.empty()) {
    source_ = OpenSnapshot(options.snapshot);
    return;
  }
  Daemon::Settings settings{.endpoint = Endpoint::FromEnvironment(),
                            .program = program,
                            .deadline_s = options.deadline_s,
                            .interrupted = std::move(options.interrupted)};
  if (!options.address.empty()) settings.endpoint.address = options.address;
  if (settings.endpoint.address.empty()) {
    settings.local.emplace(Home::Locate(), program, options.environment).NoteIfOnScratch();
    settings.starts_local = true;
  }
  auto daemon = std::make_unique<Daemon>(std::move(settings));
  daemon_ = daemon.get();
  source_ = std::move(daemon);
  follower_.emplace(cache_, *daemon_);
}

template <class Map, class Make>
const Map::mapped_type& Client::State::Remember(Map& map, const Map::key_type& key,
                                                const Make& make) {
  if (const auto lock = Hold(ForkLock::kClient); map.contains(key)) return map.at(key);
  auto value = make();
  const auto lock = Hold(ForkLock::kClient);
  return map.try_emplace(key, std::move(value)).first->second;
}

const Kernel::State& Client::State::Open(const std::string& template_name,
                                         const KernelOptions& options) {
  static constinit std::atomic<uint64_t> last_id = 0;
  const std::string name = TemplateName(template_name);
  const KernelKey key{name,          options.options,       options.dtype,
                      options.shape, options.deterministic, options.wait,
                      options.tag};
  return Remember(kernels_, key, [&] {
    const Problem problem{name, options.shape,         options.dtype, options.options, {},
                          0,    options.deterministic, options.tag};
    Kernel::State kernel{++last_id, *this, problem, options.wait,
                         source_->Describe(ToQuery(problem))};
    ListParameters(kernel);
    return kernel;
  });
}

const std::string& Client::State::UuidOf(Device device) {
  return Remember(uuids_, DeviceName(device), [&] {
    const v1::Device local = DeviceContext::Describe(device, prefix_);
    std::optional<v1::Device> twin;
    std::vector<std::string> others;
    for (const v1::Device& known : source_->Devices()) {
      others.push_back(Summary(known));
      if (!SameKind(known, local)) continue;
      if (known.uuid() == local.uuid()) return known.uuid();
      if (!twin) twin = known;
    }
    if (!twin) {
      throw InvalidInput("{} has no kernels for {}, which is {}; it has them for {}{}",
                         source_->name(), local.id(), Summary(local),
                         others.empty() ? "no device" : Join(others),
                         daemon_ == nullptr ? "" : " (`warptune doctor` says why)");
    }
    if (daemon_ != nullptr) AllowTwin(*daemon_, local, *twin);
    return twin->uuid();
  });
}

v1::Query Client::State::QueryOf(const Problem& problem) {
  v1::Query query = ToQuery(problem);
  SetDevice(query, problem.device);
  return query;
}

void Client::State::SetDevice(v1::Query& query, std::optional<Device> device) {
  if (!device) return;
  // Sources list only the devices that they have kernels for, which a function does not need.
  if (query.has_function() && (is_pinned() || daemon_->settings().local)) {
    const v1::Device own = DeviceContext::Describe(*device, prefix_);
    query.set_device(is_pinned() ? DeviceKey(own) : own.uuid());
  } else {
    query.set_device(UuidOf(*device));
  }
}

std::shared_ptr<const v1::Signature> Client::State::SignatureOf(const Problem& problem) {
  const SignatureKey key{problem.template_name, problem.options, DeviceName(*problem.device)};
  return Remember(signatures_, key, [&] {
    return std::make_shared<const v1::Signature>(source_->Describe(QueryOf(problem)));
  });
}

Binding Client::State::Understand(const Kernel::State& kernel, Arguments arguments) {
  if (arguments.size() > kernel.parameters.size()) {
    throw InvalidInput("{} takes {}, and not {} arguments", kernel.signature.name(),
                       Join(NamesOf(kernel.parameters)), arguments.size());
  }
  Problem problem = kernel.problem;
  problem.device = DeviceOf(arguments);
  for (size_t index = 0; index < arguments.size(); ++index) {
    const std::string& option = kernel.signature.parameters(index).switch_option();
    if (option.empty() || arguments[index].kind() == Argument::Kind::kNone) continue;
    problem.options.try_emplace(SpellingOf(option, problem.options), "true");
  }
  const std::shared_ptr<const v1::Signature> spelled = SignatureOf(problem);
  const auto names = [](const v1::Signature& signature) {
    std::vector<std::string> all;
    for (const auto& each : signature.parameters()) {
      all.push_back(signature.forms(0).arguments(each.argument()).name());
    }
    return all;
  };
  if (names(*spelled) != NamesOf(kernel.parameters)) throw TemplateChanged(*spelled);

  try {
    return Bind(spelled, *spelled, problem, arguments);
  } catch (const Error& error) {
    // A transposed tensor may be a plain one of another layout.
    const auto layout =
        std::ranges::find(spelled->options(), "layout", &v1::Signature::Option::name);
    if (error.code() != Error::Code::kLayout || layout == spelled->options().end()) throw;
    for (const v1::Value& value : layout->values()) {
      if (Value(value) == Value(layout->value())) continue;
      problem.options[SpellingOf("layout", problem.options)] = Value(value).Text();
      try {
        return Bind(SignatureOf(problem), *spelled, problem, arguments);
      } catch (const std::runtime_error&) {
        continue;
      }
    }
    throw;
  }
}

Choice Client::State::Lookup(const Problem& problem) {
  v1::LookupRequest request;
  *request.mutable_query() = QueryOf(problem);
  return ToChoice(source_->Lookup(request));
}

bool Client::State::NeedsTuning(const Problem& problem, const TuneOptions& options) {
  v1::LookupRequest request;
  *request.mutable_query() = QueryOf(problem);
  request.set_uncounted(true);
  const v1::LookupResponse found = source_->Lookup(request);
  if (found.match() != v1::LookupResponse::EXACT) return true;
  // A snapshot's searches cannot be continued.
  return daemon_ != nullptr && IsUnfinished(found.search(), options.budget, options.time_s);
}

v1::LookupResponse Client::State::Lookup(v1::LookupRequest request, std::optional<Device> device) {
  SetDevice(*request.mutable_query(), device);
  v1::LookupResponse answer = source_->Lookup(request);
  if (answer.context().function()) NoteFunctionAnswer(answer);
  return answer;
}

Tuned Client::State::Tune(const Problem& problem, const TuneOptions& options) {
  v1::TuneRequest request = ToRequest(options);
  *request.mutable_query() = ToQuery(problem);
  return ToTuned(Tune(std::move(request), problem.device, nullptr));
}

v1::Job Client::State::Tune(v1::TuneRequest request, std::optional<Device> device,
                            const Responder& respond, const JobWatcher& watch) {
  if (is_pinned())
    throw InvalidInput("this client is pinned to {}, and cannot tune", source_->name());
  if (IsAnsweringAnAsk())
    throw InvalidInput("nothing can be tuned inside a function that is being tuned");
  SetDevice(*request.mutable_query(), device);
  v1::Job job;
  try {
    job = RunJob(request, respond, watch);
  } catch (const warptune::Error& error) {
    using enum warptune::Error::Code;
    const bool offer = request.has_capture() && !request.query().has_function() &&
                       !BringsAnswers(request.capture());
    if (!offer || (error.code() != kNotFound && error.code() != kDenied)) throw;
    request.clear_capture();
    request.mutable_query()->clear_scalars();
    job = RunJob(request, nullptr, watch);
    auto& notes = *job.mutable_result()->mutable_notes();
    notes.Add(fmt::format("it was tuned on generated inputs, since {}", error.what()));
  }
  if (request.query().has_function()) {
    NoteFunctionAnswer(AnswerOf(job.result()));
  } else {
    cache_.NoteChange(job.result().context().template_name());
    Refresh(cache_, *daemon_);
  }
  return job;
}

v1::Job Client::State::RunJob(const v1::TuneRequest& request, const Responder& respond,
                              const JobWatcher& watch) {
  if (respond) return TuneWithAsks(*daemon_, request, respond, watch);
  v1::Job job;
  daemon_->Tune(request, [&](const v1::Job& now) {
    watch(job = now);
    return true;
  });
  return job;
}

Api& Client::State::daemon() {
  if (is_pinned())
    throw InvalidInput("this client is pinned to {}, which holds no trials", source_->name());
  return *daemon_;
}

void Client::State::NoteFunctionAnswer(const v1::LookupResponse& answer) {
  const v1::Context& context = answer.context();
  const v1::Problem& problem = context.problem();
  std::string key =
      fmt::format("{} {} {} {} {} {} {}", context.template_name(), answer.candidate().kernel_key(),
                  context.device_key(), FormatSizes(problem.shape()), problem.dtype(),
                  FormatSettings(problem.options()), problem.tag());
  const auto lock = Hold(ForkLock::kClient);
  function_answers_[std::move(key)] = answer;
}

void Client::State::WriteSnapshot(const fs::path& path) {
  SnapshotWriter writer(*source_);
  for (const auto& [key, call, successor] : cache_.All()) {
    v1::LookupResponse answer = successor ? successor->Answer() : call->answer;
    if (!successor) *answer.mutable_plan() = call->program->plan;
    if (answer.has_preferred() && !call->request->keeps_first_plan()) {
      answer = source_->Lookup(LookupAgain(*call));  // A snapshot never swaps a kernel.
    }
    writer.Add(call->request->query, answer);
  }
  {
    const auto lock = Hold(ForkLock::kClient);
    for (const auto& [key, answer] : function_answers_) writer.AddFunctionAnswer(answer);
  }
  writer.Write(path);
}

}  // namespace warptune::client
