#pragma once

#include <string>

#include "cli/command.h"
#include "cli/output.h"
#include "sweep/plan.h"
#include "sweep/shard.h"

namespace warptune {

// What the commands that tune many problems have in common.

inline const Parameter kDevicesParameter = {
    "--device", "ID", "cuda:0, cuda, cpu, all...; may be repeated (default: every GPU, else cpu)",
    Parameter::kValues};

// Tunes the pending tasks, with a line on standard error for each turn.
void TunePlan(SweepPlan& plan, Api& api, const std::stop_token& stop);

// Throws if the run was interrupted or a task failed. Otherwise it prints `fields` under --json,
// and returns 0.
int Conclude(const Invocation& call, const SweepPlan& plan, const Json& fields);

// With the file and the line that asked for it.
std::string TaskError(const SweepTask& task);

// "12 problems on cuda:0, cuda:1: 4 known, 8 pending, estimated at 2 min"
std::string SweepSummary(const SweepPlan& plan, const Shard& shard);

void PrintSweepTable(const SweepPlan& plan);
Json TaskJson(const SweepTask& task);
Json SweepJson(const SweepPlan& plan, const Shard& shard);

}  // namespace warptune
