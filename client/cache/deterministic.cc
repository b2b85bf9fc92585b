#include "client/cache/deterministic.h"

#include <map>
#include <set>

#include "base/digest.h"
#include "runtime/device.h"
#include "runtime/fork.h"

namespace warptune::client {
namespace {

constexpr size_t kManyBinaries = 64;

// Nothing is ever removed, so this is kept small. Problems share their programs.
struct FirstPlan {
  std::string answer_bytes;  // without its plan
  std::shared_ptr<const Program> program;
};

// By KeyOf. ForkLock::kClient guards it. Calls may be made during exit, so it is never destroyed.
std::map<std::string, FirstPlan>& FirstPlans() {
  static auto& plans = *new std::map<std::string, FirstPlan>;
  return plans;
}

// The build keys of those plans, by template.
std::map<std::string, std::set<std::string>>& KeptBinaries() {
  static auto& binaries = *new std::map<std::string, std::set<std::string>>;
  return binaries;
}

// The same however the caller spelled the problem.
std::string KeyOf(const Request& request) {
  const Binding& binding = request.binding;
  fs::path source = request.query.template_name();
  if (std::error_code ignored; source.is_absolute()) {
    if (source.extension() != ".toml") source /= "template.toml";
    const fs::path resolved = fs::weakly_canonical(source, ignored);
    if (!resolved.empty()) source = resolved;
  }
  KeyBuilder key;
  key.Add("template", source.native())
      .Add("arguments", binding.overload->SerializeAsString())
      .Add("device", DeviceKey(request.device_context.info()))
      .Add("tag", request.query.tag())
      .Add("alignment", std::to_string(request.query.alignment()));
  for (const v1::Signature::Option& option : binding.signature->options()) {
    key.Add(option.name(), Value(option.value()).Repr());
  }
  const std::map<std::string, Value> sizes(binding.scope.entries().begin(),
                                           binding.scope.entries().end());
  for (const auto& [name, size] : sizes) key.Add(name, size.Repr());
  return key.Finish();
}

CallPointer CallWith(const FirstPlan& first, std::shared_ptr<const Request> request) {
  v1::LookupResponse answer;
  if (!answer.ParseFromString(first.answer_bytes)) throw Failed("a kept answer is malformed");
  *answer.mutable_plan() = first.program->plan;
  return MakeCall(std::move(request), std::move(answer),
                  [&] { return first.program->binary->code; });
}

}  // namespace

CallPointer WithFirstPlan(const std::shared_ptr<const Request>& request) {
  const std::string key = KeyOf(*request);
  auto lock = Hold(ForkLock::kClient);
  const auto found = FirstPlans().find(key);
  if (found == FirstPlans().end()) return nullptr;
  lock.unlock();
  return CallWith(found->second, request);
}

bool KeepsManyBinaries(const Request& request) {
  const auto lock = Hold(ForkLock::kClient);
  return KeptBinaries()[request.query.template_name()].size() >= kManyBinaries;
}

CallPointer KeepFirstPlan(CallPointer call) {
  const std::string key = KeyOf(*call->request);
  auto lock = Hold(ForkLock::kClient);
  const auto [first, added] =
      FirstPlans().try_emplace(key, call->answer.SerializeAsString(), call->program);
  KeptBinaries()[call->request->query.template_name()].insert(
      first->second.program->plan.build_key());
  lock.unlock();
  return added ? std::move(call) : CallWith(first->second, call->request);
}

}  // namespace warptune::client
