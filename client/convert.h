#pragma once

#include "base/error.h"
#include "runtime/dtype.h"
#include "warptune/client.h"
#include "warptune/v1/service.pb.h"

namespace warptune::client {

// Between the public types and those of the rest of warptune.

const warptune::DType& Described(DType dtype);
std::string DeviceName(Device device);  // "cuda:0"
std::string FormatDims(const Dims& dims);

// A path is made absolute, since a daemon has its own directory.
std::string TemplateName(const std::string& name);

// All but the device.
v1::Query ToQuery(const Problem& problem);

// Without a query.
v1::TuneRequest ToRequest(const TuneOptions& options);

decltype(Choice::config) ToConfig(const google::protobuf::Map<std::string, v1::Value>& settings);
Choice ToChoice(const v1::LookupResponse& response);
Tuned ToTuned(const v1::Job& job);

// Rethrows the current exception as an Error.
[[noreturn]] void RethrowPublic();

// Runs the body of a public function.
template <class Action>
decltype(auto) Public(const Action& action) {
  try {
    return action();
  } catch (const std::exception&) {
    RethrowPublic();
  }
}

template <class... Args>
Error BadLayout(int parameter, fmt::format_string<Args...> format, Args&&... args) {
  return {Error::Code::kLayout, fmt::format(format, std::forward<Args>(args)...), parameter};
}

}  // namespace warptune::client
