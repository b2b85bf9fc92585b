#include "cli/output.h"
#include "cli/query.h"

namespace warptune {
namespace {

int RunLookup(const Invocation& call) {
  v1::LookupRequest request;
  *request.mutable_query() = ReadQuery(call);
  request.mutable_query()->set_device(call.Text("--device"));
  const std::unique_ptr<Api> api = OpenApi();
  v1::LookupResponse found = api->Lookup(request);
  // The request's own `wait` has no observer by which to interrupt it.
  if (call.Has("--wait") && found.match() != v1::LookupResponse::EXACT) {
    v1::TuneRequest tuning;
    *tuning.mutable_query() = request.query();
    api->Tune(tuning, [&](const v1::Job&) { return !call.interrupt().stop_requested(); });
    found = api->Lookup(request);
  }
  if (call.json()) {
    PrintJson(ToJson(found));
  } else {
    PrintAnswer(found);
  }
  return 0;
}

}  // namespace

Command LookupCommand() {
  return {
      "lookup", "Show the kernel that a problem gets, without tuning or compiling",
      "gemm --shape 768x768x768 --dtype f32",
      QueryParameters({kDeviceParameter,
                       {"--wait", "", "Without an exact match, tune first", Parameter::kSwitch}}),
      RunLookup};
}

}  // namespace warptune
