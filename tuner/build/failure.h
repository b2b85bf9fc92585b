#pragma once

#include <string>

#include "warptune/v1/facts.pb.h"

namespace warptune {

// The message is made safe to store and to print.
v1::Failure MakeFailure(v1::Failure::Kind kind, const std::string& message, double limit_s = 0);

// "wrong_result", "crash"…
std::string FailureName(v1::Failure::Kind kind);

// Whether the kernel ran and did something wrong.
bool IsMisbehaviour(v1::Failure::Kind kind);

}  // namespace warptune
