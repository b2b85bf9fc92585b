#pragma once

#include "runtime/executor.h"
#include "runtime/gpu/driver.h"

namespace warptune {

// For whichever context of that GPU is current. The driver must outlive it.
std::unique_ptr<Executor> MakeGpuExecutor(const GpuDriver& driver, int ordinal);

}  // namespace warptune
