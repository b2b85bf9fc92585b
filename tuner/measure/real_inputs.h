#pragma once

#include <string>
#include <vector>

#include "tuner/manifest/problem.h"
#include "tuner/measure/caller.h"
#include "warptune/internal/worker.pb.h"

// A template's problem on the arguments of a real call. A capture that brings no answers is only an
// offer. If it cannot be taken up, the error is NotFound, and its caller can tune without it.
namespace warptune {

struct RealInputs {
  // Reads the whole capture. `problem` has the call's scalars. Throws if the capture does not suit
  // the template, or cannot be read.
  RealInputs(const Problem& problem, v1::Capture given);

  v1::Capture capture;
  std::string key;  // for Trial.inputs_key
  bool compared;    // whether anything tells a candidate's right outputs

  AskCaller ask = {};

  // What the search has found out.
  bool passed_generated = false;  // whether any candidate has passed on generated inputs too
  std::vector<std::string> notes = {};
};

// Of two such keys.
bool DiffersOnlyInAnswers(std::string_view key, std::string_view other);

// All of a Setup but the code. Its one input set is the capture's.
internal::Setup DescribeRealSetup(const Problem& problem, const v1::LaunchPlan& reference,
                                  const v1::Capture& capture);

// Throws NotFound if an input holds NaNs, or looks like memory that was never written. Right
// kernels disagree on such numbers, and take other times.
void RefusePlaceholders(const Problem& problem, const v1::LaunchPlan& reference,
                        const v1::Capture& capture);

}  // namespace warptune
