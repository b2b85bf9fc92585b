#pragma once

#include <thread>

#include "server/jobs/job_queue.h"
#include "server/models.h"

namespace warptune {

// Keeps the models that have been asked for up to date, until the thread is destroyed. It takes a
// small share of one core, and starts no fit while kernels are being timed on the CPU.
std::jthread KeepFitting(Models& models, JobQueue& jobs);

}  // namespace warptune
