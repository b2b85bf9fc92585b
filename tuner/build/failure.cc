#include "tuner/build/failure.h"

#include "base/text.h"

namespace warptune {

v1::Failure MakeFailure(v1::Failure::Kind kind, const std::string& message, double limit_s) {
  v1::Failure failure;
  failure.set_kind(kind);
  failure.set_message(Printable(Trim(message)));
  failure.set_limit_s(limit_s);
  return failure;
}

std::string FailureName(v1::Failure::Kind kind) { return Lower(v1::Failure::Kind_Name(kind)); }

bool IsMisbehaviour(v1::Failure::Kind kind) {
  return kind == v1::Failure::CRASH || kind == v1::Failure::WRONG_RESULT ||
         kind == v1::Failure::INCOMPLETE_OUTPUT || kind == v1::Failure::OUT_OF_BOUNDS;
}

}  // namespace warptune
