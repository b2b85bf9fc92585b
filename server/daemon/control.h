#pragma once

#include "warptune/v1/control.pb.h"

namespace warptune {

class Host;

// What the warptune.v1.Control service asks of its daemon. Thread-safe.
class Control {
 public:
  virtual ~Control() = default;

  virtual v1::GetStatusResponse GetStatus() = 0;
  virtual v1::DiagnoseResponse Diagnose() = 0;
  virtual void Stop() = 0;
};

// Tries what `host` found when it was probed, with this process's environment as it is now.
v1::DiagnoseResponse DiagnoseHost(Host& host);

}  // namespace warptune
