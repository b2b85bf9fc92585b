#pragma once

#include "tuner/manifest/problem.h"
#include "warptune/internal/worker.pb.h"

namespace warptune {

// A GPU keeps mirrors of the inputs and answers only if they take at most this share of its free
// memory. Candidates need workspace, and it may have other users.
inline constexpr double kMirrorShare = 0.25;

// All of a Setup but the code. Throws InvalidInput for a formula that fails.
internal::Setup DescribeSetup(const Problem& problem, const v1::LaunchPlan& reference);

// The template has no inputs for a problem, or no answers to them.
struct CannotCheck : Error {
  explicit CannotCheck(const Error& error) : Error(error) {}
};

// Throws that, saying what to do about it, or else InvalidInput.
void RequireInputs(const Problem& problem, const v1::LaunchPlan& reference);

// Whether an input or an answer comes from a file, and so was made for one problem only.
bool ReadsFiles(const internal::Setup& setup);

// Whether the last set of inputs is one of large integers; see tuner/worker/wide_set.h.
bool HasWideSet(const internal::Setup& setup);

// How many sets of inputs a candidate is verified on, that one included.
int CountInputSets(const internal::Setup& setup);

// What a worker has to allocate on the device, before any candidate's workspace.
double BytesToTune(const Problem& problem, const internal::Setup& setup);

// Whether the buffers are so large that a GPU should compare them itself, with their mirrors.
bool WantsMirrors(const Problem& problem, const internal::Setup& setup);

// How much of `free_bytes` a worker would leave: it takes a context, BytesToTune() and mirrors.
double BytesLeftByWorker(const Problem& problem, double free_bytes);

// Each throws InvalidInput if the device has too little memory in all: for one of each of the
// caller's buffers, or for the copies of them that tuning takes.
void RequireRoomToRun(const Problem& problem, const v1::LaunchPlan& plan);
void RequireRoomToTune(const Problem& problem);

}  // namespace warptune
